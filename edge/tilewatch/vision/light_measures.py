"""Measures the light in a frame: its level, saturation, focus and direction."""

from dataclasses import dataclass

import cv2
import numpy as np

from tilewatch.records import CELL_PX, Floats, Pixels
from tilewatch.vision.locator import Placement
from tilewatch.vision.pyramid import Pyramid, to_grey
from tilewatch.vision.tiling import crop_around

SECTORS = 8
_RAYS = 192
_STEP_PX = 4
_OUTSIDE, _INSIDE, _SEARCH = 12, 24, 3
"""In steps: how far a ray reaches to each side of the edge, and how far from the outline the edge is sought."""
_PATCHES, _PATCH_PX = 16, 48
_SATURATED = 250


@dataclass(frozen=True)
class Measured:
    level: float
    """The logarithm of the part's median grey level."""
    saturation: float
    """The share of the part that is clipped."""
    sharpness: float
    """The logarithm of fine detail over coarse detail."""
    signature: Floats
    """What the light's direction decides, as (sides, values), with NaN for a side that the part lacks.

    A part on a belt has SECTORS sides. Material that fills the frame has one.
    """
    misshapen: bool
    """So much of the outline is wrong that the signature describes another part, not another light."""


def measure_light(pyramid: Pyramid, placement: Placement) -> Measured:
    found = placement.silhouette
    part = placement.surface if found is None else found.material & placement.surface
    part = part if cv2.hasNonZero(part) else placement.surface
    below = np.cumsum(cv2.calcHist([pyramid.cells], [0], part, [256], [0, 256]))
    level = float(np.searchsorted(below, below[-1] / 2)) + 2
    patches = _patches(pyramid.level(0), part)
    # In frames of one size the same rows are sampled, whatever the pose, so the share is repeatable.
    sampled = pyramid.level(0)[:: CELL_PX * 2, :: CELL_PX * 2]
    clipped = (sampled if sampled.ndim == 2 else sampled.max(axis=2))[part[::2, ::2] > 0] >= _SATURATED
    fine, middle, coarse = (cv2.GaussianBlur(patches, (0, 0), sigma) for sigma in (0.8, 1.6, 3.2))
    detail, broad = _power(fine - middle), _power(middle - coarse)
    return Measured(
        level=float(np.log(level)),
        saturation=float(clipped.sum() / max(clipped.size, 1)),
        sharpness=float(np.mean(np.log(detail / broad)) / 2),
        signature=_rim(pyramid, found.filled, level) if found else _grain(fine, broad, level),
        misshapen=bool(found and cv2.countNonZero(placement.deviation) > 0.1 * found.area),  # type: ignore[arg-type]
    )


def _patches(frame: Pixels, part: Pixels) -> Floats:
    """Grey squares spread over the part, stacked into one tall image."""
    step = max(1, min(part.shape) // 48)
    rows, columns = np.nonzero(part[::step, ::step] if part[::step, ::step].any() else np.ones((1, 1)))
    chosen = (np.arange(1, _PATCHES + 1) * 0.618034 % 1 * len(rows)).astype(int)
    crops = [
        crop_around(frame, columns[n] * step * CELL_PX, rows[n] * step * CELL_PX, _PATCH_PX) for n in chosen
    ]
    return to_grey(np.concatenate(crops)).astype(np.float32)


def _power(stacked: Floats) -> Floats:
    """The mean square of each patch, away from where it meets its neighbours."""
    power: Floats = (
        np.square(stacked.reshape(_PATCHES, _PATCH_PX, _PATCH_PX)[:, 7:-7]).mean(axis=(1, 2)) + 1e-3
    )
    return power


def _grain(fine: Floats, broad: Floats, level: float) -> Floats:
    """How strong the texture is and which way it seems to run. Both follow the lamp."""
    dx, dy = cv2.Sobel(fine, -1, 1, 0), cv2.Sobel(fine, -1, 0, 1)
    total = _power(dx) + _power(dy)
    values = [
        np.log(broad) / 2 - np.log(level),
        (_power(dx) - _power(dy)) / total,
        (_power(dx + dy) - _power(dx - dy)) / (2 * total),
    ]
    return np.asarray(np.median(values, axis=1)[None])


def _rim(pyramid: Pyramid, filled: Pixels, level: float) -> Floats:
    """Brightness across the part's edge, for each way that the edge faces: shadow, chamfer and highlight."""
    contours, _ = cv2.findContours(filled, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    outline = max(contours, key=len)[:, 0].astype(np.float32)
    at = np.linspace(0, len(outline), _RAYS, endpoint=False).astype(int)
    along = outline[(at + 5) % len(outline)] - outline[(at - 5) % len(outline)]
    facing = np.arctan2(-along[:, 0], along[:, 1])
    depths = np.arange(-_OUTSIDE - _SEARCH, _INSIDE + _SEARCH, dtype=np.float32)
    start = (outline[at] + 0.5) * (CELL_PX / _STEP_PX) - 0.5
    x, y = (start[:, [axis]] + np.outer(turn(facing), depths) for axis, turn in enumerate((np.cos, np.sin)))
    rays = cv2.remap(pyramid.level(2), x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    rays = np.log(to_grey(rays).astype(np.float32) / level + 0.1)
    # The outline is known to a cell, and a highlight moves by no more. Find the edge itself on each ray.
    steps = np.abs(np.diff(rays[:, _OUTSIDE - 1 : _OUTSIDE + 2 * _SEARCH], axis=1))
    rays = np.take_along_axis(rays, steps.argmax(axis=1)[:, None] + np.arange(_OUTSIDE + _INSIDE), axis=1)
    sector = np.rint(facing * SECTORS / (2 * np.pi)).astype(int) % SECTORS
    signature = np.full((SECTORS, rays.shape[1]), np.nan, np.float32)
    for side in range(SECTORS):
        if len(ranked := np.sort(rays[sector == side], axis=0)) >= 4:
            signature[side] = ranked[len(ranked) // 2]
    return signature
