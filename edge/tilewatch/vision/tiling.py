"""Cuts a frame into tiles, each with a margin of context so that seams lose nothing."""

import itertools
from functools import lru_cache
from typing import NamedTuple

import cv2

from tilewatch.records import CELL_PX, Pixels

TILE_PX = 512
MARGIN_PX = 20
RIM_PX = 4
"""The networks' cells begin this far inside their input."""
CROP_PX = 136
"""The input of the networks in training, and of the graphs that embed and reconstruct."""

TILE_INPUT_PX = TILE_PX + 2 * MARGIN_PX
_MARGIN_CELLS = (MARGIN_PX - RIM_PX) // CELL_PX


class Tile(NamedTuple):
    x: int
    y: int
    cells: tuple[slice, slice]
    """The rows and columns of the frame's cell grid that this tile scores."""
    answer: tuple[slice, slice]
    """Where those cells are in the network's output."""


@lru_cache(maxsize=64)
def tiles_of(height: int, width: int) -> tuple[Tile, ...]:
    """Tiles that score every cell exactly once, the most central first."""

    def spans(size: int) -> list[tuple[int, slice, slice]]:
        found = []
        for start in range(0, size, TILE_PX):
            first, count = start // CELL_PX, -(-min(TILE_PX, size - start) // CELL_PX)
            found.append((start, slice(first, first + count), slice(_MARGIN_CELLS, _MARGIN_CELLS + count)))
        return found

    tiles = [
        Tile(x, y, (rows, columns), (answer_rows, answer_columns))
        for (y, rows, answer_rows), (x, columns, answer_columns) in itertools.product(
            spans(height), spans(width)
        )
    ]
    return tuple(
        sorted(tiles, key=lambda t: abs(2 * t.x + TILE_PX - width) + abs(2 * t.y + TILE_PX - height))
    )


def window(image: Pixels, x: int, y: int, side: int) -> Pixels:
    """A square that overlaps the image, mirrored where it reaches past the edge. May be a view."""
    height, width = image.shape[:2]
    inside = image[max(y, 0) : y + side, max(x, 0) : x + side]
    beyond = [max(0, n) for n in (-y, y + side - height, -x, x + side - width)]
    if not any(beyond):
        return inside
    top, bottom, left, right = beyond
    return cv2.copyMakeBorder(inside, top, bottom, left, right, cv2.BORDER_REFLECT)


def tile_input(image: Pixels, tile: Tile) -> Pixels:
    return window(image, tile.x - MARGIN_PX, tile.y - MARGIN_PX, TILE_INPUT_PX)


def crop_around(image: Pixels, x: int, y: int, side: int = CROP_PX) -> Pixels:
    return window(image, x - side // 2, y - side // 2, side)
