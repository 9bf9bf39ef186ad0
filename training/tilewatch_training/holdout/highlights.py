"""Measures the highlight in a frame: how much saturates, where it lies, and whether a defect is in it."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from tilewatch.records import CELL_PX, Floats, Mask, Pixels
from tilewatch.tools.commissioning.quality import saturated_share
from tilewatch.vision.background import find_silhouette
from tilewatch.vision.spec import Backdrop

_HIGHLIGHT_RATIO = 1.4
"""A highlight is at least this much brighter than the part's median."""
_SURROUND_PX = 6
_SURROUND_SHARE = 0.2
_PROBES = 160
_INSIDE_PX, _OUTSIDE_PX = 96, 48


@dataclass(frozen=True)
class Highlight:
    saturated_share: float
    """Of the frame's pixels."""
    inset_px: float | None = None
    """From the part's outer edge to the brightest line beside it. None if there is no such line."""
    bearing_deg: float | None = None
    """Which way that edge faces: 0 is right, 90 is up."""
    on_defect: bool | None = None
    """None when the defect's place is not labelled."""


def measure_highlight(pixels: Pixels, backdrop: Backdrop | None, truth: Mask | None = None) -> Highlight:
    """`pixels` are 8-bit. Without a backdrop the part fills the frame, and has no edge to measure from."""
    grey = pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    cells = cv2.resize(grey, None, fx=1 / CELL_PX, fy=1 / CELL_PX, interpolation=cv2.INTER_AREA)
    part = find_silhouette(cells, backdrop).filled if backdrop else np.full_like(cells, 255)
    if not part.any():
        return Highlight(saturated_share(pixels))
    bright = _HIGHLIGHT_RATIO * float(np.median(cells[part > 0]))
    ridge = _find_ridge(grey, part, bright, backdrop.part_is_bright) if backdrop else None
    on_defect = None if truth is None else _surrounded_by_highlight(grey, part, bright, truth)
    inset_px, bearing_deg = ridge or (None, None)
    return Highlight(saturated_share(pixels), inset_px, bearing_deg, on_defect)


def mean_bearing(bearings_deg: Floats) -> float:
    return float(np.angle(np.exp(1j * np.radians(bearings_deg)).sum(), deg=True) % 360)


def _surrounded_by_highlight(grey: Pixels, part: Mask, bright: float, truth: Mask) -> bool:
    """Judged beside the defect, since the defect itself may glint or be dull."""
    x, y, width, height = cv2.boundingRect(truth.view(np.uint8))
    left, top = max(x - _SURROUND_PX, 0), max(y - _SURROUND_PX, 0)
    defect = truth[top : y + height + _SURROUND_PX, left : x + width + _SURROUND_PX]
    grown = cv2.dilate(defect.astype(np.uint8), np.ones((2 * _SURROUND_PX + 1,) * 2, np.uint8))
    rows, columns = np.nonzero((grown > 0) & ~defect)
    rows, columns = rows + top, columns + left
    on_part = part[
        np.minimum(rows // CELL_PX, part.shape[0] - 1), np.minimum(columns // CELL_PX, part.shape[1] - 1)
    ]
    return bool(
        np.count_nonzero((grey[rows, columns] >= bright) & (on_part > 0)) > _SURROUND_SHARE * len(rows)
    )


def _probe_edge(grey: Pixels, part: Mask) -> tuple[Floats, Floats]:
    """Grey values along lines that cross the outer edge from inside, and the direction of each line."""
    contour = max(cv2.findContours(part, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0], key=len)[:, 0]
    points = (contour[:, 0] + 1j * contour[:, 1] + 0.5 + 0.5j) * CELL_PX
    # OpenCV walks an outer contour anticlockwise on screen, so the outside is on the walker's right.
    tangents = np.roll(points, -6) - np.roll(points, 6)
    chosen = np.linspace(0, len(points) - 1, _PROBES).astype(int)
    outward = np.exp(1j * np.angle(tangents[chosen] * 1j))
    # Each line is nine pixels wide, which averages the grain away.
    offsets = np.arange(-_INSIDE_PX, _OUTSIDE_PX) + 1j * np.arange(-4, 5)[:, None]
    at = (points[chosen, None, None] + outward[:, None, None] * offsets).reshape(-1, offsets.shape[1])
    x, y = at.real.astype(np.float32), at.imag.astype(np.float32)
    values = cv2.remap(grey, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return values.reshape(_PROBES, *offsets.shape).mean(axis=1), -np.angle(outward, deg=True)


def _find_ridge(grey: Pixels, part: Mask, bright: float, part_is_bright: bool) -> tuple[float, float] | None:
    """The inset and the bearing of the brightest line along the outer edge."""
    found = []
    for profile, bearing in zip(*_probe_edge(grey, part), strict=True):
        belt = np.median(profile[-12:])
        # A dark part must be darker than its own shadow on the belt.
        unlike_belt = profile > max(1.25 * belt, belt + 6) if part_is_bright else profile < 0.5 * belt
        # The part starts where a run of such pixels does; a shorter run is dust.
        runs = np.flatnonzero(np.convolve(unlike_belt, np.ones(12), "valid") == 12)
        if not len(runs) or runs[-1] == 0:
            continue
        edge = runs[-1] + 11.5
        inside = profile[: math.floor(edge) - 4]
        if inside.max() >= bright:
            ridge = np.average(np.arange(len(inside)), weights=np.maximum(inside - 0.9 * inside.max(), 0))
            found.append((inside.max(), edge - ridge, bearing))
    if not found:
        return None
    peaks, insets, bearings = np.array(found).T
    brightest = peaks >= 0.9 * peaks.max()
    return float(np.median(insets[brightest])), mean_bearing(bearings[brightest])
