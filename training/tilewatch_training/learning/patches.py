"""Squares cut from frames, which the tile network trains on."""

from typing import NamedTuple

import cv2
import numpy as np

from tilewatch.records import CELL_PX, Floats, Pixels
from tilewatch.vision.locator import MARGIN_CELLS, Placement
from tilewatch.vision.tiling import CROP_PX, window

PATCH_PX = CROP_PX + 32
"""Larger than a crop, so that each use of a patch is shifted differently."""
PATCH_CELLS = PATCH_PX // CELL_PX

# The values of a guide, which says what each cell is.
UNKNOWN, BELT, PART, DEFECT = range(4)


class Patches(NamedTuple):
    pixels: Pixels
    guides: Pixels

    @classmethod
    def joined(cls, groups: "list[Patches]") -> "Patches | None":
        groups = [group for group in groups if len(group.pixels)]
        return cls(*map(np.concatenate, zip(*groups, strict=True))) if groups else None


def guide_of(placement: Placement) -> Pixels:
    part = placement.surface
    if placement.silhouette:
        # A chamfer that faces away from the lamp is as dark as the belt, so half the margin counts as part.
        part = cv2.erode(part, np.ones((MARGIN_CELLS, MARGIN_CELLS), np.uint8))
    guide = np.where(part > 0, PART, BELT).astype(np.uint8)
    if placement.ignored is not None:
        guide[placement.ignored > 0] = UNKNOWN
    return guide


def cut_patches(pixels: Pixels, guide: Pixels, cells: Pixels) -> Patches:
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


def varied_cells(grey_cells: Pixels, surface: Pixels, count: int, rng: np.random.Generator) -> Pixels:
    """Half fall anywhere on the surface, and half where it has edges, which are rarer and harder."""
    candidates = np.flatnonzero(surface)
    edges = cv2.morphologyEx(grey_cells, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)).ravel()[candidates]
    weights = np.minimum(edges, 30.0) ** 2 + 1
    return rng.choice(candidates, count, p=(weights / weights.sum() + 1 / len(weights)) / 2)


def highest_cells(scores: Floats, mask: Pixels, count: int) -> Pixels:
    """The peaks of a map, at least half a patch apart."""
    scores = np.where(mask > 0, scores, -np.inf)
    found = []
    while len(found) < count and np.isfinite(scores.flat[cell := int(scores.argmax())]):
        found.append(cell)
        row, column = divmod(cell, scores.shape[1])
        reach = PATCH_CELLS // 3
        scores[max(0, row - reach) : row + reach + 1, max(0, column - reach) : column + reach + 1] = -np.inf
    return np.array(found, int)
