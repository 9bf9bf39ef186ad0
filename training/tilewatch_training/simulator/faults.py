"""Faults of the whole part, which no single tile need show."""

from dataclasses import replace

import numpy as np

from tilewatch.records import Floats
from tilewatch_training.simulator.flaws import PlacementError
from tilewatch_training.simulator.shapes import HOLE_CHAMFER_PX, Rounded, Shape, bore

FAULTS = ("missing_bore", "extra_hole", "chipped_edge", "stain", "wrong_part", "flipped")


def _spot(
    shape: Shape, rng: np.random.Generator, lowest_roll: float, highest_roll: float
) -> tuple[float, float]:
    reach = np.abs(shape.outline.points).max() + shape.outline.radius
    x, y = rng.uniform(-reach, reach, (2, 20_000))
    roll = shape.roll(x, y)
    fits = np.flatnonzero((roll > lowest_roll) & (roll < highest_roll))
    if not len(fits):
        raise PlacementError("The part is too small for this fault. Render a larger frame.")
    return float(x[fits[0]]), float(y[fits[0]])


def reshape(shape: Shape, fault: str | None, scale: float, rng: np.random.Generator) -> Shape:
    """The shape of a part with this fault. `scale` is the part's size against the full-size design."""
    if fault == "missing_bore":
        gone = rng.choice([hole for hole in range(len(shape.holes)) if len(shape.holes[hole].points) == 1])
        return replace(shape, holes=shape.holes[:gone] + shape.holes[gone + 1 :])
    if fault == "extra_hole":
        radius = rng.uniform(60, 150) * scale
        clear = replace(shape, holes=tuple(replace(h, radius=h.radius + radius) for h in shape.holes))
        x, y = _spot(clear, rng, -np.inf, -(radius + HOLE_CHAMFER_PX) / shape.chamfer_px)
        return replace(shape, holes=(*shape.holes, bore(x, y, radius)))
    if fault == "chipped_edge":
        x, y = _spot(replace(shape, holes=()), rng, 0.9, 1.0)
        reach = rng.uniform(60, 130) * max(scale, 0.4)
        angles = 2 * np.pi * (np.arange(5) + rng.uniform(0, 0.7, 5)) / 5
        corners = tuple((float(x + reach * np.cos(a)), float(y + reach * np.sin(a))) for a in angles)
        return replace(shape, holes=(*shape.holes, Rounded(corners, 4)))
    if fault == "wrong_part":
        # The next size down in the same family: the mix-up that really happens.
        smaller = shape.scaled(rng.uniform(0.88, 0.94), rng.uniform(0.92, 1.0))
        return replace(smaller, chamfer_px=shape.chamfer_px)
    if fault == "flipped":
        mirrored = shape.scaled(-1, 1) if rng.random() < 0.5 else shape.scaled(1, -1)
        return replace(mirrored, chamfer_px=shape.chamfer_px)
    return shape


def stain(shape: Shape, x: Floats, y: Floats, scale: float, rng: np.random.Generator) -> Floats:
    """The share of light that a patch of dried coolant, 9 to 18 mm across, takes at these part points."""
    centre_x, centre_y = _spot(shape, rng, -np.inf, -2.5 * scale)
    angle = np.arctan2(y - centre_y, x - centre_x)
    lobes = sum(rng.uniform(0, 0.3 / k) * np.cos(k * angle + rng.uniform(0, 2 * np.pi)) for k in (2, 3, 5))
    radial = np.hypot(x - centre_x, y - centre_y) / (rng.uniform(300, 600) * scale * (1 + lobes))
    inside = np.clip((1.2 - radial) / 0.5, 0, 1)
    return np.asarray(rng.uniform(0.2, 0.35) * inside * inside * (3 - 2 * inside))
