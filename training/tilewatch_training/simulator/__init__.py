"""Renders labelled pictures of machined parts, shaded from their normals and the light.

    frame = render(Scene(seed=1))                     # a good part; frame.pixels is 3000×4096 uint8
    frame = render(Scene(seed=2, flaws=(Flaw("scratch"), Flaw("dent", strength=0.4), Flaw("burr"))))
    frame.truth, frame.mask                           # type, box, angle, in_highlight; 255 on defects
    Flaw("scratch", x=1024, angle_deg=90)             # along a tile seam, at a random height
    Flaw("dent", x=1024, y=512)                       # on a tile corner; PlacementError off the face
    Scene(seed=3, fault="missing_bore")               # one of FAULTS
    Scene(seed=4, design="flange", size=(1024, 768), rgb=True)    # one of DESIGNS
    Scene(seed=5, parts=0), Scene(seed=5, parts=2)    # an empty belt; two parts
    render(scene, Light(elevation_deg=30, azimuth_deg=90, level=0.7), shot=1, defocus_px=3)

A scene is a physical part: its tool marks and defects are the same under every light. Each `shot` lays it
on the belt anew. `sets.write_set(folder, sets.inspection_set(Scene()))` writes a data set to disk.
"""

from tilewatch_training.simulator.designs import DESIGNS
from tilewatch_training.simulator.faults import FAULTS
from tilewatch_training.simulator.flaws import FLAWS, Flaw, PlacementError
from tilewatch_training.simulator.light import Light
from tilewatch_training.simulator.scene import Frame, Scene, Truth, render
from tilewatch_training.simulator.shapes import UM_PER_PX

__all__ = [
    "DESIGNS",
    "FAULTS",
    "FLAWS",
    "UM_PER_PX",
    "Flaw",
    "Frame",
    "Light",
    "PlacementError",
    "Scene",
    "Truth",
    "render",
]
