"""The parts that can be rendered, drawn for a 4096×3000 frame."""

from dataclasses import dataclass
from typing import Literal

from tilewatch_training.simulator.shapes import Rounded, Shape, bore

REFERENCE_SIZE = (4096, 3000)


@dataclass(frozen=True)
class Finish:
    process: Literal["milled", "turned", "ground"]
    feed_px: float
    """The distance between two passes of the cutting edge."""
    regularity: float
    """The share of the marks that repeats with the feed. The rest is random streaks."""
    slope: float
    """The marks' RMS slope."""
    grain: float
    """Fine roughness, as a share of the brightness."""
    albedo: float = 1.0
    tint: tuple[float, float, float] = (0.97, 1.0, 1.04)


@dataclass(frozen=True)
class Design:
    shape: Shape
    finish: Finish
    belt_grey: float
    belt_tint: tuple[float, float, float] = (0.75, 1.12, 0.95)


DESIGNS = {
    "bracket": Design(
        Shape(
            Rounded(((-1600, -1060), (1130, -1060), (1600, -590), (1600, 1060), (-1600, 1060)), 200),
            (bore(-620, 130, 380), bore(-1330, -790, 150), bore(1290, 760, 150), bore(740, -520, 190)),
        ),
        Finish("milled", feed_px=9.0, regularity=0.5, slope=0.030, grain=0.028),
        belt_grey=30,
    ),
    "flange": Design(
        Shape(
            Rounded(((-980, 0), (0, -500), (980, 0), (0, 500)), 860),
            (
                bore(0, 0, 440),
                bore(-1380, 0, 170),
                bore(1380, 0, 170),
                bore(560, -720, 95),
                Rounded(((-720, 620), (-330, 830)), 100),
            ),
        ),
        Finish("turned", feed_px=6.0, regularity=0.75, slope=0.036, grain=0.018, albedo=1.1),
        belt_grey=42,
        belt_tint=(0.7, 0.98, 1.5),
    ),
    "cover": Design(
        Shape(
            Rounded(((-1500, -950), (1500, -950), (1500, 350), (900, 950), (-1200, 950), (-1500, 650)), 300),
            (Rounded(((-900, -450), (100, -450)), 170), bore(1100, -500, 220), bore(-800, 600, 140)),
        ),
        Finish("ground", 14.0, regularity=0.1, slope=0.034, grain=0.035, albedo=0.45, tint=(0.85, 0.97, 1.3)),
        belt_grey=205,
        belt_tint=(1.02, 1.0, 0.94),
    ),
}
