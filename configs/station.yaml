# One camera, one product. The keys that are not commented out are enough to run; the others show their
# defaults. Paths are relative to this file. Try it with: tilewatch check station.yaml

station: line1                 # the topics are under tilewatch/line1/
model: bracket.tw              # from `tilewatch train`
state_dir: state               # journal and kept frames; under systemd, its StateDirectory

camera:
  producer: vendor.cti         # the GenTL producer from the camera vendor's SDK
  # serial: "40123456"         # needed only when `tilewatch cameras` lists several
  pixel_format: Mono8
  trigger: mqtt                # mqtt | hardware | free
  features:                    # any GenICam feature, applied in order after every reconnect
    ExposureTime: 800          # in µs; auto exposure, gain and white balance are off unless set here
  # stream_features: {}        # the producer's own settings for its stream, such as packet resend

mqtt:
  host: 127.0.0.1
  port: 1883

# timing:
#   deadline_ms: 1000          # every trigger is answered within this; the PLC's own deadline is longer
#   exposure_start_ms: 100     # an exposure that cannot start by then may show the next part

# alarms:                      # so many parts in a row; 0 turns one off
#   rejects: 5
#   same_picture: 5            # one part stuck in view under many ids

# recording:
#   keep: sample               # sample: every part that is not OK, and one good part in `good_every`
#   good_every: 50
#   quota_gb: 10
#   min_free_gb: 2

# web:
#   host: 127.0.0.1            # any other address needs a `password_file`
#   port: 8080                 # each station on a machine needs its own
