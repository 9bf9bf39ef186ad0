# Two products, a trigger wire, and a broker with TLS and a password.

station: line2

products:                      # the PLC chooses with `change_product`; until it has, the first is in force
  bracket:
    model: bracket.tw
  flange:
    model: flange.tw
    features: {ExposureTime: 1200}   # applied after the camera's own

camera:
  producer: vendor.cti
  pixel_format: Mono8
  trigger: hardware            # the PLC sends its message, and then pulses the wire
  features:
    # TriggerSource: Line2     # if the wire is not on the camera's first line
    ExposureTime: 800

timing:
  deadline_ms: 1000
  window_ms: 250               # from the message to the end of the frame's transfer, with a margin

mqtt:
  host: localhost              # as named in the broker's certificate
  port: 8883
  ca_file: ca.crt              # leave out to trust the system's authorities
  username: line2
  password_file: mqtt-password # or the systemd credential `mqtt-password`
  # cert_file: line2.crt       # if the broker asks for a client certificate
  # key_file: line2.key

web:
  port: 8081
