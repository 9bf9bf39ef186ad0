# A training recipe: tilewatch train DATA --out MODEL --config recipe.yaml
# Every key is optional, and the values here are the defaults.

seed: 0                   # the same frames, recipe and seed give the same model on one machine
loss: logistic            # logistic | fcdd
false_reject_rate: 0.035  # the share of good frames that the thresholds may reject; less lets more defects pass

# auto: decide from the frames. belt: one part on a plain belt. none: inspect the whole frame.
background: auto

# The whole-part view. large: finds smaller defects, in five times the time. auto: large for a rough part in a
# frame of up to 6 megapixels.
view: auto

# Regions that never count, in frame pixels. Leave 30 px of room around a date code or a clamp.
ignore: []
#  - {x: 3400, y: 2600, width: 500, height: 200}

augmentation:
  # directional: machined metal under bar lights. object: a part that arrives aligned.
  # texture: material with no preferred direction, which may be turned and flipped.
  policy: directional
  rotate_deg: 0
  shift: 0                # as a share of the picture's side
  shear_deg: 0
  enhance: []             # enhancements, as below, applied to some training pictures

# Applied to every frame, in training and on the line: clahe, equalise, stretch, blur.
enhance: []
smallest_defect_px: 3     # `blur` is refused if it would erase a defect of this size

learn_defects: false      # also learn from the defective frames of a capture matrix
keep_suspects: false      # learn good frames as good even if they look defective

# steps: 6000             # of the tile network; by default 6000, or 3000 for a rough part
# um_per_px: 14.9         # adds sizes in millimetres to each defect
# bit_depth: 12           # of 16-bit files; by default it is settled from the whole data set
# weights: weights        # a folder with the pretrained weights, for training without network
