# A PLC that speaks Modbus TCP, and no broker. The station is the server.

station: line3

products:                      # the PLC asks for them by number, in this order from 1
  bracket:
    model: bracket.tw
  flange:
    model: flange.tw

camera:
  producer: vendor.cti
  pixel_format: Mono8
  trigger: modbus              # or hardware: the PLC changes its counter, and then pulses the wire
  features:
    ExposureTime: 800

modbus:
  host: 127.0.0.1              # for a PLC to reach it, this machine's address on the PLC's network
  port: 502                    # the systemd unit may bind it; a user's shell needs one over 1023
  # allow: [192.168.0.10]      # the only clients that may connect: addresses or networks

mqtt:
  enabled: false               # with a broker instead, results and status go to the MES
