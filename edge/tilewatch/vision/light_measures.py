"""Measures the light in a frame: its level, saturation, focus, direction and colour."""

from dataclasses import dataclass

import cv2
import numpy as np

from tilewatch.records import CELL_PX, SATURATED_DN, Floats, Indices, Mask, Pixels
from tilewatch.vision.locator import Placement
from tilewatch.vision.pyramid import CELL_LEVEL, Pyramid, to_grey
from tilewatch.vision.tiling import crop_around

SECTORS = 8
_RAYS = 192
_LEAST_RAYS = 14
"""A shorter side could be changed all over by one chip."""
_GRAIN_WEIGHT = 0.2
"""Puts the grain on the scale of the rim: it changes far more, with the lamp and between parts."""
_DARK_DN = 10
"""Added before taking logarithms, to keep the noise of dark pixels small."""
_UNEVEN = 0.12
_STEP_PX = 4
_OUTSIDE, _INSIDE, _SEARCH = 20, 24, 3
"""In steps: how far a ray reaches to each side of the edge, and how far the edge is sought."""
_PATCHES, _PATCH_PX = 32, 40


@dataclass(frozen=True)
class Measured:
    level: float
    """The logarithm of the part's median grey level."""
    saturation: float
    """The share of the part that is clipped."""
    sharpness: float
    """The logarithm of the contrast of fine detail."""
    signature: Floats
    """What the light's direction decides, as (sides, values), with NaN for a side that the part lacks.

    A part on a background has SECTORS sides. Material that fills the frame has one.
    """
    colour: Floats
    """The logarithms of red and of blue over green. Empty for a grey frame."""
    misshapen: bool
    """So much of the outline is wrong that the signature describes another part, not another light."""


def measure_light(pyramid: Pyramid, placement: Placement) -> Measured:
    frame, found, part = pyramid.level(0), placement.silhouette, placement.scored
    if found and cv2.hasNonZero(material := cv2.bitwise_and(found.material, part)):
        part = material
    below = np.cumsum(cv2.calcHist([pyramid.cells], [0], part, [256], [0, 256]))
    level = float(np.searchsorted(below, below[-1] / 2)) + 2
    sampled = frame[:: CELL_PX * 2, :: CELL_PX * 2]
    on_part = np.atleast_3d(sampled)[part[::2, ::2] > 0]
    clipped = on_part.max(axis=1, initial=0) >= SATURATED_DN
    misshapen = False
    if found and placement.deviation is not None:
        contours, _ = cv2.findContours(found.filled, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
        outline = max(contours, key=len)[:, 0]
        # A polished face has no grain to blur, but every part has an edge.
        along = outline[np.linspace(0, len(outline), _PATCHES, endpoint=False).astype(int)]
        _, detail = detail_of(_patches(frame, along))
        # Unlike the part's own level, its contrast with the background is hardly changed by a large defect.
        contrast = np.sqrt(np.sort(detail)[_PATCHES // 2 :].mean()) / found.contrast
        signature = _rim(pyramid, outline.astype(np.float32), found.belt_level)
        misshapen = cv2.countNonZero(placement.deviation) > 0.1 * found.area
    else:
        fine, detail = detail_of(_patches(frame, _spread_over(part)))
        contrast = np.sqrt(np.median(detail)) / level
        signature = np.median(grain_of(fine), axis=0)[None]
    return Measured(
        level=float(np.log(level)),
        saturation=float(clipped.sum() / max(clipped.size, 1)),
        sharpness=float(np.log(contrast)),
        signature=signature,
        colour=_usual_colour(pyramid, part) if frame.ndim == 3 else np.empty(0),
        misshapen=misshapen,
    )


def _spread_over(part: Mask) -> Indices:
    """The x and y of cells scattered evenly over a mask."""
    step = max(1, min(part.shape) // 48)
    step = step if part[::step, ::step].any() else 1
    cells = np.argwhere(part[::step, ::step])[:, ::-1] * step
    return np.asarray(cells[(np.arange(1, _PATCHES + 1) * 0.618034 % 1 * len(cells)).astype(int)])


def colour_of(rgb: Floats) -> Floats:
    """From rows of red, green and blue to the logarithms of red and of blue over green."""
    logarithms = np.log(rgb + np.float32(_DARK_DN))
    return np.asarray(logarithms[:, ::2] - logarithms[:, 1:2])


def _usual_colour(pyramid: Pyramid, part: Mask) -> Floats:
    """A mean follows a tint of the light wherever the part has colour, and a small defect hardly moves it."""
    return np.asarray(colour_of(np.array([cv2.mean(pyramid.level(CELL_LEVEL), part)[:3]]))[0])


def _patches(frame: Pixels, cells_xy: Indices) -> Pixels:
    return np.stack([crop_around(frame, x, y, _PATCH_PX) for x, y in (cells_xy * CELL_PX).tolist()])


def detail_of(patches: Pixels) -> tuple[Floats, Floats]:
    """Square patches, lightly smoothed and one above the other, and each one's power at a scratch's width."""
    stacked = to_grey(np.concatenate(patches)).astype(np.float32)
    fine, coarse = cv2.GaussianBlur(stacked, (7, 7), 1), cv2.GaussianBlur(stacked, (11, 11), 2)
    return fine, _power(fine - coarse)


def _power(stacked: Floats) -> Floats:
    """The mean square of each patch, away from where it meets its neighbours."""
    side = stacked.shape[1]
    power: Floats = np.square(stacked.reshape(-1, side, side)[:, 7:-7]).mean(axis=(1, 2)) + 1e-3
    return power


def grain_of(fine: Floats) -> Floats:
    """Which way each patch's texture seems to run. Marks across the lamp's direction show most."""
    dx, dy = cv2.Sobel(fine, -1, 1, 0), cv2.Sobel(fine, -1, 0, 1)
    total = _power(dx) + _power(dy)
    values = [(_power(dx) - _power(dy)) / total, (_power(dx + dy) - _power(dx - dy)) / (2 * total)]
    return np.asarray(np.column_stack(values) * _GRAIN_WEIGHT)


def _rim(pyramid: Pyramid, outline: Floats, belt_level: float) -> Floats:
    """Brightness across the part's edge, for each way that the edge faces: shadow, chamfer and highlight."""
    at = np.linspace(0, len(outline), _RAYS, endpoint=False).astype(int)
    along = outline[(at + 5) % len(outline)] - outline[(at - 5) % len(outline)]
    facing = np.arctan2(-along[:, 0], along[:, 1])
    start = (outline[at] + 0.5) * (CELL_PX / _STEP_PX) - 0.5

    def sampled(depths: Floats) -> Floats:
        x, y = (
            start[:, [axis]] + turn(facing)[:, None] * depths for axis, turn in enumerate((np.cos, np.sin))
        )
        rays = cv2.remap(pyramid.level(2), x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        return np.asarray(np.log((to_grey(rays).astype(np.float32) + _DARK_DN) / (belt_level + _DARK_DN)))

    # The outline is known to a cell, and a highlight moves by no more. Find the edge itself on each ray.
    near = np.arange(-_SEARCH, _SEARCH + 1, dtype=np.float32)
    steps = np.square(np.diff(sampled(near))) + 1e-9
    edge = steps @ near[1:] / steps.sum(axis=1)
    rays = cv2.GaussianBlur(
        sampled(edge[:, None] + np.arange(-_OUTSIDE, _INSIDE, dtype=np.float32)), (3, 1), 0
    )
    face = rays[:, -4:].mean(axis=1)
    rays[:, _OUTSIDE:] -= face[:, None]
    sector = np.rint(facing * SECTORS / (2 * np.pi)).astype(int) % SECTORS
    # No lamp darkens one stretch of an even face. A stain does, and its rays are left out.
    stained = np.abs(face - np.median(face)) > _UNEVEN
    if stained.mean() < 1 / 3:
        sector[stained] = -1
    signature = np.full((SECTORS, rays.shape[1]), np.nan, np.float32)
    for side in range(SECTORS):
        if len(ranked := np.sort(rays[sector == side], axis=0)) >= _LEAST_RAYS:
            signature[side] = ranked[len(ranked) * 2 // 5 : len(ranked) * 3 // 5].mean(axis=0)
    return signature
