"""Paints made-up defects on good crops: lines, dots, blobs and confetti, each shaded in several ways.

These only have to be unlike a good part. They know nothing of the simulator or of any data set.
"""

import bisect
import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from tilewatch.records import Floats, Indices, Mask, Pixels
from tilewatch.vision.pyramid import to_grey

_FINE = 4
"""Bits of sub-pixel position in OpenCV's drawing."""


class _Shape(NamedTuple):
    draw: Callable[[Pixels, Floats, Generator], None]
    share: float
    reach: int
    """In pixels from its centre."""
    displaced: float
    """How often it is filled with displaced surface in place of shading."""
    least_contrast: float
    """In units of the surface's own texture. A long or large mark is visible at less."""


def _log_uniform(rng: Generator, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def _fixed(points: Floats) -> list[Indices]:
    return [(points * 2**_FINE).astype(np.int32)]


def _line(canvas: Pixels, centre: Floats, rng: Generator) -> None:
    """A straight or bent scratch, or a jagged crack."""
    wander = (0, 0, 0.03, 0.03, 0.4)[rng.integers(5)]
    angles = rng.uniform(0, np.pi) + rng.normal(0, wander, 8) + np.arange(-4, 4) * rng.normal(0, wander / 4)
    points = np.cumsum(np.column_stack([np.cos(angles), np.sin(angles)]), axis=0) * _log_uniform(rng, 3, 28)
    width = int(_log_uniform(rng, 1, 4.4))
    cv2.polylines(canvas, _fixed(points - points[4] + centre), False, 255, width, cv2.LINE_AA, _FINE)


def _lump(canvas: Pixels, centre: Floats, rng: Generator, radius: float, ragged: float) -> None:
    stretch = _log_uniform(rng, 1, 1.6)
    ring = (_RING.real * stretch + 1j * _RING.imag / stretch) * np.exp(1j * rng.uniform(0, np.pi))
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
    _Shape(_line, share=0.36, reach=100, displaced=0, least_contrast=2.0),
    _Shape(_dot, share=0.5, reach=16, displaced=0.05, least_contrast=1.8),
    _Shape(_blob, share=0.09, reach=64, displaced=0.5, least_contrast=2.5),
    _Shape(_confetti, share=0.05, reach=40, displaced=0.1, least_contrast=3.0),
)
_SHARES = list(itertools.accumulate(shape.share for shape in _SHAPES[:-1]))
_PLAIN_EDGE_DN = 12
_RING = np.exp(2j * np.pi * np.arange(12) / 12)


def paint(crop: Floats, x: int, y: int, boldness: float, rng: Generator) -> Floats:
    """Paint one mark around a point of a grey or RGB crop, in place.

    `boldness` scales the least contrast. Returns how plainly each pixel changed:
    1 or more is a defect, and 0 is untouched.
    """
    shape = _SHAPES[bisect.bisect(_SHARES, rng.random())]
    top, left = max(0, y - shape.reach), max(0, x - shape.reach)
    around = np.s_[top : y + shape.reach, left : x + shape.reach]
    plainness = np.zeros(crop.shape[:2], np.float32)
    plainness[around] = _paint_shape(crop[around], x - left, y - top, shape, boldness, rng)
    return plainness


def paint_edge(crop: Floats, on_background: Mask, rng: Generator) -> Floats:
    """Let the part grow a burr, or the background bite a notch out of it. Returns as `paint` does.

    Both take the tone of the side that they grow from. A burr may also catch the light or lie in shade.
    """
    is_burr = rng.random() < 0.75
    source = 1 - on_background if is_burr else on_background
    edge = np.flatnonzero(cv2.morphologyEx(source, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)))
    if not len(edge):
        return np.zeros(on_background.shape, np.float32)
    y, x = divmod(int(edge[rng.integers(len(edge))]), crop.shape[1])
    near = np.s_[max(0, y - 7) : y + 8, max(0, x - 7) : x + 8]
    own = cv2.erode(source, np.ones((7, 7), np.uint8))[near] > 0
    canvas = np.zeros(on_background.shape, np.uint8)
    _lump(
        canvas,
        np.array([x, y]) + rng.normal(0, 2.5, 2),
        rng,
        _log_uniform(rng, 4.5, 12),
        rng.uniform(0, 0.25),
    )
    alpha = cv2.GaussianBlur(canvas / np.float32(255), (5, 5), 0.7) * own.any()
    tone = crop[near][own].sum(axis=0) / max(1, int(own.sum()))
    if is_burr and rng.random() < 0.7:
        glints = _glints(alpha, rng) * _log_uniform(rng, 20, 140)
        tone = np.clip(tone + (glints if crop.ndim == 2 else glints[..., None]), 0, 255)
    change = (
        np.atleast_3d(tone - crop) * (alpha * cv2.dilate(1 - source, np.ones((7, 7), np.uint8)))[..., None]
    )
    crop += change.reshape(crop.shape)
    visible = np.abs(change).max(axis=2)
    return np.asarray(visible * (1 - source) / max(_PLAIN_EDGE_DN, 0.4 * visible.max()))


def _glints(alpha: Floats, rng: Generator) -> Floats:
    """Torn metal has facets, so it is mottled as often as it is shaded by one slope."""
    if rng.random() < 0.4:
        return _shading(alpha, rng, dark_share=0.25)
    facets = cv2.GaussianBlur(rng.standard_normal(alpha.shape, np.float32), (0, 0), rng.uniform(1, 2.2))
    return np.asarray(np.exp(rng.uniform(0.4, 1) * facets / facets.std()) / 3 - 0.1)


def _paint_shape(crop: Floats, x: int, y: int, shape: _Shape, boldness: float, rng: Generator) -> Floats:
    canvas = np.zeros(crop.shape[:2], np.uint8)
    shape.draw(canvas, rng.uniform((x, y), (x + 1, y + 1)), rng)
    alpha = _peak_of_one(
        cv2.GaussianBlur(canvas.astype(np.float32), (9, 9), 0.5 * 4 ** (rng.random() ** 1.5))
    )
    near = to_grey(crop[max(0, y - 12) : y + 12, max(0, x - 12) : x + 12])
    # The median is blind to an edge that crosses the neighbourhood.
    texture = 1.5 * np.sort(cv2.absdiff(near, cv2.blur(near, (7, 7))), axis=None)[near.size // 2]
    faintest = boldness * max(5.0, shape.least_contrast * float(texture))
    if rng.random() < shape.displaced:
        change = (_displaced(crop, rng) - crop) * (alpha if crop.ndim == 2 else alpha[..., None])
    else:
        # Mostly faint: those decide where the threshold can lie.
        strongest = max(2.5 * faintest, 0.8 * cv2.mean(near)[0])
        change = _shading(alpha, rng) * (faintest * (strongest / faintest) ** (rng.random() ** 1.3))
        if crop.ndim == 3:
            tint = 1 + rng.normal(0, 0.05 if rng.random() < 0.7 else 1, 3)
            change = change[..., None] * _peak_of_one(tint.astype(np.float32))
    painted = np.maximum(np.minimum(crop + change, 255), 0)
    visible = cv2.absdiff(painted, crop)
    crop[:] = painted
    if visible.ndim == 3:
        visible = np.maximum.reduce(cv2.split(visible))
    return visible / max(0.7 * faintest, 0.3 * cv2.norm(visible, cv2.NORM_INF))


def _peak_of_one(values: Floats) -> Floats:
    return values / max(cv2.norm(values, cv2.NORM_INF), 1e-3)


def _shading(alpha: Floats, rng: Generator, dark_share: float = 0.6) -> Floats:
    """Darker, brighter, or in relief under a lamp from any side. The largest change is ±1."""
    tone = -1 if rng.random() < dark_share else 1
    if rng.random() < 0.3:
        return alpha * tone
    lamp = rng.uniform(0, 2 * np.pi)
    # A flat mark slopes only at its rim. A bowl slopes all over, and most just inside its rim.
    bowl = rng.random() < 0.65
    height = cv2.GaussianBlur(alpha, (0, 0), 2) if bowl else alpha
    slopes = cv2.Sobel(height, -1, 1, 0), cv2.Sobel(height, -1, 0, 1)
    relief = cv2.addWeighted(slopes[0], math.cos(lamp), slopes[1], math.sin(lamp), 0)
    if bowl:
        relief = 3 * _peak_of_one(relief * alpha)
    return _peak_of_one(cv2.addWeighted(relief, 0.3, alpha, tone * rng.uniform(0, 0.8), 0))


def _displaced(crop: Floats, rng: Generator) -> Floats:
    """The crop's own surface, slightly warped or taken from elsewhere in it."""
    turn, shift = (
        (0.0, rng.normal(0, 5, 2)) if rng.random() < 0.5 else (rng.uniform(0, 360), rng.normal(0, 30, 2))
    )
    matrix: Floats = cv2.getRotationMatrix2D((crop.shape[1] / 2, crop.shape[0] / 2), turn, 1)
    matrix[:, 2] += shift
    return cv2.warpAffine(crop, matrix, crop.shape[1::-1], borderMode=cv2.BORDER_REFLECT)
