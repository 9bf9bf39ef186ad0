"""Smooth fields are computed on nodes 8 px apart and interpolated, which is what makes rendering quick."""

from functools import lru_cache

import cv2
import numpy as np

from tilewatch.records import Floats

STEP = 8
STRIP_PX = 64
"""Whole-frame passes work on this many rows at once, to stay in the processor's cache."""

Window = tuple[slice, slice]
"""Rows and columns of the frame. Both start and stop on multiples of STEP."""

_POOL_SLACK = 512


@lru_cache(maxsize=4)
def nodes(width: int, height: int) -> tuple[Floats, Floats]:
    """Frame x and y of the corners of the STEP×STEP cells that cover a frame."""
    xs, ys = (np.arange(0, side + STEP, STEP, dtype=np.float32) - 0.5 for side in (width, height))
    x, y = np.meshgrid(xs, ys)
    return x, y


def upsample(field: Floats, window: Window) -> Floats:
    """A field's values at the pixels of a window."""
    rows, columns = (slice(side.start // STEP, side.stop // STEP + 1) for side in window)
    pixels = cv2.resize(field[rows, columns], None, fx=STEP, fy=STEP, interpolation=cv2.INTER_LINEAR)
    return np.asarray(pixels[STEP // 2 : -STEP // 2, STEP // 2 : -STEP // 2])


def window_around(x: float, y: float, reach: float, shape: tuple[int, ...]) -> Window:
    """The whole cells within `reach` of a point that lies in a canvas of this shape."""
    rows, columns = (
        slice(max(int(at - reach) // STEP, 0) * STEP, min((int(at + reach) // STEP + 1) * STEP, side))
        for at, side in ((y, shape[0]), (x, shape[1]))
    )
    return rows, columns


def strips(shape: tuple[int, ...]) -> list[Window]:
    height, width = shape[:2]
    return [(slice(top, min(top + STRIP_PX, height)), slice(0, width)) for top in range(0, height, STRIP_PX)]


def slopes(field: Floats) -> tuple[Floats, Floats]:
    """A field's change per pixel along x and y."""
    return np.gradient(field, STEP, axis=1), np.gradient(field, STEP, axis=0)


def clouds(rng: np.random.Generator, shape: tuple[int, ...], period: int) -> Floats:
    """Smooth noise of about unit spread, whose features are `period` elements across."""
    coarse = rng.standard_normal((shape[0] // period + 2, shape[1] // period + 2), np.float32)
    return np.asarray(cv2.resize(coarse, (shape[1], shape[0]), interpolation=cv2.INTER_CUBIC))


@lru_cache(maxsize=6)
def _noise_pool(width: int, blur_px: float) -> Floats:
    pool = np.random.default_rng(round(100 * blur_px)).standard_normal(
        (STRIP_PX + _POOL_SLACK, width + _POOL_SLACK), np.float32
    )
    smooth = cv2.GaussianBlur(pool, (0, 0), blur_px) if blur_px else pool
    return np.asarray(smooth / smooth.std())


def noise(rng: np.random.Generator, shape: tuple[int, ...], blur_px: float = 0) -> Floats:
    """Unit noise for one strip, cut from a pool: drawing 12 million numbers would take most of a frame."""
    top, left = rng.integers(_POOL_SLACK, size=2)
    return _noise_pool(shape[1], blur_px)[top : top + shape[0], left : left + shape[1]]
