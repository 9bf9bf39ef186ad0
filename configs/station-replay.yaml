# No camera: each trigger plays the next file of a folder, or the next frame of a recording.
# The topics are under tilewatch-replay/desk/, so that a stored frame can never pass a real part.

station: desk
model: bracket.tw
state_dir: state-replay

camera:
  replay: frames
  trigger: mqtt                # or free, with `replay_fps`

mqtt: {host: 127.0.0.1, port: 1883}
