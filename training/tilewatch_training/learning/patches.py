"""Squares cut from frames, which the tile network trains on."""

from typing import NamedTuple

import cv2
import numpy as np

from tilewatch.records import CELL_PX, Indices, Mask, Pixels
from tilewatch.vision.locator import MARGIN_CELLS, Placement
from tilewatch.vision.pyramid import Pyramid
from tilewatch.vision.tiling import CROP_PX, window

PATCH_PX = CROP_PX + 32
"""Larger than a crop, so that each use of a patch is shifted differently."""
PATCH_CELLS = PATCH_PX // CELL_PX

# A guide says what each cell is. A mark on the BACKGROUND is dust, and one on the PART is a defect. PLAIN
# cells are good but could be either, as along an edge, so nothing is painted on them.
UNKNOWN, BACKGROUND, PLAIN, PART, DEFECT = range(5)


class Patches(NamedTuple):
    pixels: Pixels
    guides: Pixels

    @classmethod
    def joined(cls, groups: "list[Patches]") -> "Patches | None":
        groups = [group for group in groups if len(group.pixels)]
        return cls(*map(np.concatenate, zip(*groups, strict=True))) if groups else None


def guide_of(pixels: Pixels, placement: Placement) -> Pixels:
    guide = np.full(placement.scored.shape, PART, np.uint8)
    if found := placement.silhouette:
        part = _with_slopes(found.material, Pyramid(pixels).cells, placement.scored)
        inside = cv2.erode(placement.scored, _square(2 * MARGIN_CELLS - 1)) & ~found.filled
        guide[:] = np.where(cv2.dilate(part, _square(3)) | inside, PLAIN, BACKGROUND)
        guide[part > 0] = PART
    if placement.ignored is not None:
        guide[placement.ignored > 0] = UNKNOWN
    return guide


def _with_slopes(material: Mask, cells: Pixels, scored: Mask) -> Mask:
    """A chamfer that faces away from the lamp fades into the background. Follow it while it fades."""
    if cv2.mean(cells, material)[0] < cv2.mean(cells, ~material)[0]:
        cells = ~cells
    drop = cells - cv2.erode(cells, _square(3))
    fading = drop > max(2, np.percentile(drop[scored == 0], 90) if not scored.all() else 0)
    for _ in range(MARGIN_CELLS):
        material = np.where(fading, cv2.dilate(material, _square(3)), material)
    return material


def _square(side: int) -> Mask:
    return np.ones((side, side), np.uint8)


def cut_patches(pixels: Pixels, guide: Pixels, cells: Indices) -> Patches:
    """Patches centred on the given cells, which are flat indices into the guide."""
    patches = Patches(
        np.empty((len(cells), PATCH_PX, PATCH_PX, *pixels.shape[2:]), np.uint8),
        np.empty((len(cells), PATCH_CELLS, PATCH_CELLS), np.uint8),
    )
    for number, cell in enumerate(cells):
        row, column = (int(n) - PATCH_CELLS // 2 for n in divmod(cell, guide.shape[1]))
        patches.pixels[number] = window(pixels, column * CELL_PX, row * CELL_PX, PATCH_PX)
        patches.guides[number] = window(guide, column, row, PATCH_CELLS)
    return patches


def varied_cells(grey_cells: Pixels, scored: Mask, count: int, rng: np.random.Generator) -> Indices:
    """Half fall anywhere on the part, and half where it has edges, which are rarer and harder."""
    candidates = np.flatnonzero(scored)
    edges = cv2.morphologyEx(grey_cells, cv2.MORPH_GRADIENT, _square(3)).ravel()[candidates]
    weights = np.minimum(edges, 30.0) ** 2 + 1
    return rng.choice(candidates, count, p=(weights / weights.sum() + 1 / len(weights)) / 2)
