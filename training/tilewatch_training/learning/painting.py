"""Paints made-up defects on good crops: lines, dots, blobs and confetti, each shaded in several ways.

These only have to be unlike a good part. They know nothing of the simulator or of any data set.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from tilewatch.records import Floats, Pixels

_FINE = 4
"""Bits of sub-pixel position in OpenCV's drawing."""


class _Shape(NamedTuple):
    draw: Callable[[Pixels, Floats, Generator], None]
    share: float
    least_contrast: float
    """In units of the surface's own texture. A long or large mark is visible at less."""


def _log_uniform(rng: Generator, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def _fixed(points: Floats) -> list[Pixels]:
    return [(points * 2**_FINE).astype(np.int32)]


def _line(canvas: Pixels, centre: Floats, rng: Generator) -> None:
    """A straight or bent scratch, or a jagged crack."""
    wander = rng.choice([0, 0.03, 0.4], p=[0.5, 0.3, 0.2])
    angles = (
        rng.uniform(0, np.pi) + rng.normal(0, wander, 8) + np.linspace(-4, 4, 8) * rng.normal(0, wander / 4)
    )
    points = (
        np.cumsum(np.column_stack([np.cos(angles), np.sin(angles)]), axis=0) * _log_uniform(rng, 20, 200) / 7
    )
    width = int(rng.choice([1, 2, 3, 5], p=[0.5, 0.3, 0.13, 0.07]))
    cv2.polylines(canvas, _fixed(points - points[4] + centre), False, 255, width, cv2.LINE_AA, _FINE)


def _lump(canvas: Pixels, centre: Floats, rng: Generator, radius: float, ragged: float) -> None:
    angles = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    stretch = _log_uniform(rng, 1, 1.6)
    ring = (np.cos(angles) * stretch + 1j * np.sin(angles) / stretch) * np.exp(1j * rng.uniform(0, np.pi))
    ring *= radius * np.exp(rng.normal(0, ragged, 12))
    cv2.fillPoly(canvas, _fixed(np.column_stack([ring.real, ring.imag]) + centre), 255, cv2.LINE_AA, _FINE)


def _dot(canvas: Pixels, centre: Floats, rng: Generator) -> None:
    _lump(canvas, centre, rng, _log_uniform(rng, 1.8, 6), 0.1)


def _blob(canvas: Pixels, centre: Floats, rng: Generator) -> None:
    _lump(canvas, centre, rng, _log_uniform(rng, 6, 30), 0.25)


def _confetti(canvas: Pixels, centre: Floats, rng: Generator) -> None:
    for offset in [0, *rng.normal(0, 12, (rng.integers(3), 2))]:
        sides = _log_uniform(rng, 3, 20), _log_uniform(rng, 3, 20)
        corners = cv2.boxPoints((tuple(centre + offset), sides, rng.uniform(0, 90)))
        cv2.fillPoly(canvas, _fixed(corners), 255, cv2.LINE_AA, _FINE)


_SHAPES = (
    _Shape(_line, 0.4, 2.0),
    _Shape(_dot, 0.42, 2.5),
    _Shape(_blob, 0.12, 2.5),
    _Shape(_confetti, 0.06, 3.0),
)
_SHARES = np.cumsum([shape.share for shape in _SHAPES])[:-1]


def paint(crop: Floats, x: int, y: int, rng: Generator) -> Floats:
    """Paint one defect around a point of a grey or RGB crop, in place.

    Returns how plainly each pixel changed: 1 or more is a defect, and 0 is untouched.
    """
    shape = _SHAPES[np.searchsorted(_SHARES, rng.random())]
    canvas = np.zeros(crop.shape[:2], np.uint8)
    shape.draw(canvas, np.array([x, y]) + rng.random(2), rng)
    alpha = cv2.GaussianBlur(canvas.astype(np.float32), (0, 0), rng.uniform(0.5, 1.1))
    alpha /= max(float(alpha.max()), 1)
    grey = crop if crop.ndim == 2 else cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY)
    near = grey[max(0, y - 12) : y + 12, max(0, x - 12) : x + 12]
    texture = 1.5 * float(np.median(np.abs(near - cv2.blur(near, (7, 7)))))
    faintest = max(5.0, shape.least_contrast * texture)
    if shape.draw is not _line and rng.random() < (0.5 if shape.draw is _blob else 0.1):
        change = _displaced(crop, rng) - crop
        change *= alpha if crop.ndim == 2 else alpha[..., None]
    else:
        # Mostly faint: those decide where the threshold can lie.
        strongest = max(2.5 * faintest, 0.8 * float(near.mean()))
        change = _shading(alpha, rng) * np.float32(faintest * (strongest / faintest) ** (rng.random() ** 1.3))
        if crop.ndim == 3:
            tint = 1 + rng.normal(0, rng.choice([0.05, 1.0], p=[0.7, 0.3]), 3)
            change = change[..., None] * (tint / np.abs(tint).max()).astype(np.float32)
    before = np.clip(crop, 0, 255)
    crop += change
    visible = cv2.absdiff(np.clip(crop, 0, 255), before)
    if visible.ndim == 3:
        visible = np.maximum.reduce(cv2.split(visible))
    plainness: Floats = visible / np.float32(max(0.7 * faintest, 0.3 * visible.max()))
    return plainness


def _shading(alpha: Floats, rng: Generator) -> Floats:
    """Darker, brighter, or in relief under a lamp from any side. The largest change is ±1."""
    tone = rng.choice([-1, 1], p=[0.6, 0.4])
    if rng.random() < 0.4:
        return np.asarray(alpha * tone, np.float32)
    lamp = rng.uniform(0, 2 * np.pi)
    relief = cv2.addWeighted(
        cv2.Sobel(alpha, -1, 1, 0), math.cos(lamp), cv2.Sobel(alpha, -1, 0, 1), math.sin(lamp), 0
    )
    shading = cv2.addWeighted(relief, 0.3, alpha, tone * rng.uniform(0, 0.8), 0)
    return np.asarray(shading / max(float(np.abs(shading).max()), 1e-3), np.float32)


def _displaced(crop: Floats, rng: Generator) -> Floats:
    """The crop's own surface, slightly warped or taken from elsewhere in it."""
    turn, shift = (
        (0.0, rng.normal(0, 5, 2)) if rng.random() < 0.5 else (rng.uniform(0, 360), rng.normal(0, 30, 2))
    )
    matrix = cv2.getRotationMatrix2D((crop.shape[1] / 2, crop.shape[0] / 2), turn, 1)
    matrix[:, 2] += shift
    return cv2.warpAffine(crop, matrix, crop.shape[1::-1], borderMode=cv2.BORDER_REFLECT)
