"""The whole-part look: encodes a reduced view, and restores each code from a memory of good ones."""

import math

import cv2
import numpy as np

from tilewatch.records import CELL_PX, Floats, Mask, Pixels
from tilewatch.vision.graph import Graph
from tilewatch.vision.locator import Placement
from tilewatch.vision.pose import Pose, take_view
from tilewatch.vision.pyramid import Pyramid, to_grey
from tilewatch.vision.spec import View

STRIDE = 8
"""View pixels to a code."""
SMOOTHING_CODES = 1.75
MEMORY_LIFT = 0.75
"""Added inside the memory graph, to keep its answers above zero."""
_STANDARD_LEVEL = 110
_DUST_PX = 24


def in_view(cells: Mask, pose: Pose, view: View, stride: int = STRIDE) -> Mask:
    """A cell mask of the frame, as booleans on the view's codes."""
    shape = view.height // stride, view.width // stride
    matrix = pose.matrix(shape, stride * view.frame_px_per_px, CELL_PX)
    return cv2.warpAffine(cells, matrix, shape[::-1], flags=cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR) > 0


def view_of(pyramid: Pyramid, placement: Placement, view: View) -> tuple[Pixels, Mask]:
    """The view with the belt swept of dust and ignored regions blanked, and which of its codes are scored."""
    pixels = take_view(pyramid, placement.pose, view)
    speck = round(_DUST_PX / view.frame_px_per_px) | 1
    if placement.open_belt is not None and speck > 1:
        square = np.ones((speck, speck), np.uint8)
        swept = cv2.morphologyEx(cv2.morphologyEx(pixels, cv2.MORPH_OPEN, square), cv2.MORPH_CLOSE, square)
        cv2.copyTo(swept, in_view(placement.open_belt, placement.pose, view, stride=1).view(np.uint8), pixels)
    if placement.ignored is not None:
        pixels[in_view(placement.ignored, placement.pose, view, stride=1)] = 128
    return pixels, in_view(placement.scored, placement.pose, view)


def levelled(view_pixels: Pixels, scored: Mask) -> Pixels:
    """The view at a standard brightness, so that a lamp that dims a little changes no code."""
    height, width = view_pixels.shape[:2]
    mask = cv2.resize(scored.view(np.uint8), (width, height), interpolation=cv2.INTER_NEAREST)
    level = cv2.mean(to_grey(view_pixels), mask)[0]
    return cv2.convertScaleAbs(view_pixels, alpha=_STANDARD_LEVEL / max(level, _STANDARD_LEVEL / 4))


def encode(encoder: Graph, view_pixels: Pixels, view: View) -> Floats:
    """Codes as (rows, columns, depth). The last two channels give each code's place in the view."""
    codes = encoder.floats(view_pixels)
    rows, columns = codes.shape[:2]
    step = view.place_weight / math.sqrt(rows * columns)
    codes[..., -2] = (np.arange(rows)[:, None] - (rows - 1) / 2) * step
    codes[..., -1] = (np.arange(columns) - (columns - 1) / 2) * step
    return codes


def restoration_error(memory: Graph, codes: Floats) -> Floats:
    """The distance from each code to its nearest prototype.

    |z − p|² = |z|² − 2(z·p − |p|²/2), and the graph gives the largest value of the bracket.
    """
    quantised = memory.input.from_float(codes)
    seen = memory.input.to_float(quantised)
    nearest = memory.floats(quantised).reshape(codes.shape[:2]) - MEMORY_LIFT
    squared: Floats = np.einsum("yxc,yxc->yx", seen, seen) - 2 * nearest
    return np.sqrt(np.maximum(squared, 0))


def likeness_to_defects(codes: Floats, head: Floats) -> Floats:
    """What real defects have taught: a linear head on the codes, with its bias last. It only ever adds."""
    return np.asarray(np.maximum(codes @ head[:-1] + head[-1], 0))


def smoothed(excess: Floats, scored: Mask, view: View) -> Floats:
    if view.baseline_share:
        excess = excess - view.baseline_share * np.median(excess[scored])
    return cv2.GaussianBlur(excess * scored, (0, 0), SMOOTHING_CODES, borderType=cv2.BORDER_CONSTANT)


def on_frame(smooth: Floats, placement: Placement, view: View) -> Floats:
    """A map of the view's codes, laid on the frame's cells."""
    matrix = placement.pose.matrix(smooth.shape, STRIDE * view.frame_px_per_px, CELL_PX)
    return cv2.warpAffine(smooth, matrix, placement.scored.shape[::-1], borderMode=cv2.BORDER_REPLICATE)
