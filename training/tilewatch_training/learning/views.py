"""Chooses the size and the scale of the whole-part view."""

import math
from typing import Literal, TypeAlias

import cv2

from tilewatch.records import CELL_PX
from tilewatch.vision.locator import MARGIN_CELLS, Outline
from tilewatch.vision.spec import View
from tilewatch_training.recipe import Recipe

ViewSize: TypeAlias = Literal["small", "large"]

PATCH_PX = 14
"""The side of the square that DINOv2 gives one code for."""
_CODES: dict[ViewSize, int] = {"small": 400, "large": 1024}
_LARGE_FRAME_PX = 6_000_000
"""In a larger frame even the large view is too coarse for small defects. The spot detector gets its time."""


def views_to_try(
    outline: Outline | None, height: float, width: float, recipe: Recipe
) -> dict[ViewSize, View]:
    """In the proportions of the part, the smaller first."""
    sizes: list[ViewSize] = ["small"] if height * width > _LARGE_FRAME_PX else ["small", "large"]
    if outline:
        x, y, columns, rows = cv2.boundingRect(cv2.bitwise_or(outline.body, outline.ever))
        height, width = (
            2 * CELL_PX * (max(side / 2 - start, start + length - side / 2) + MARGIN_CELLS - 1)
            for side, start, length in zip(outline.body.shape, (y, x), (rows, columns), strict=True)
        )
    return {
        size: _view(height, width, _CODES[size])
        for size in (sizes if recipe.view == "auto" else [recipe.view])
    }


def _view(height: float, width: float, codes: int) -> View:
    code_px = math.sqrt(height * width / codes)
    rows, columns = (PATCH_PX * max(2, round(side / code_px)) for side in (height, width))
    return View(
        width=columns, height=rows, stride=PATCH_PX, frame_px_per_px=max(height / rows, width / columns)
    )
