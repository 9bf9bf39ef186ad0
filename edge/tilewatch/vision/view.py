"""The upright, reduced picture of the whole part."""

from typing import NamedTuple

import cv2
import numpy as np

from tilewatch.records import CELL_PX, Floats, Mask, Pixels
from tilewatch.vision.locator import Placement
from tilewatch.vision.pose import Pose, take_view
from tilewatch.vision.pyramid import Pyramid, to_grey
from tilewatch.vision.spec import View

STANDARD_LEVEL_DN = 110
_DUST_PX = 24


class Picture(NamedTuple):
    pixels: Pixels
    scored: Mask
    """One boolean for each code."""
    ignored: Mask
    """One boolean for each pixel."""


def in_view(cells: Mask, pose: Pose, view: View, stride: int) -> Mask:
    """A cell mask of the frame, as one boolean for every `stride` pixels of the view."""
    shape = view.height // stride, view.width // stride
    matrix = pose.matrix(shape, stride * view.frame_px_per_px, CELL_PX)
    return cv2.warpAffine(cells, matrix, shape[::-1], flags=cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR) > 0


def codes_touched(pixels: Mask, view: View) -> Mask:
    """From a boolean for each pixel of the view to one for each code."""
    rows, columns = view.height // view.stride, view.width // view.stride
    return np.asarray(pixels.reshape(rows, view.stride, columns, view.stride).any(axis=(1, 3)))


def picture_of(pyramid: Pyramid, placement: Placement, view: View) -> Picture:
    """The view, with the background swept of dust."""
    pose = placement.pose
    pixels = take_view(pyramid, pose, view)
    speck = round(_DUST_PX / view.frame_px_per_px) | 1
    if placement.open_background is not None and speck > 1:
        square = np.ones((speck, speck), np.uint8)
        swept = cv2.morphologyEx(cv2.morphologyEx(pixels, cv2.MORPH_OPEN, square), cv2.MORPH_CLOSE, square)
        cv2.copyTo(swept, in_view(placement.open_background, pose, view, 1).view(np.uint8), pixels)
    scored = in_view(placement.scored, pose, view, view.stride)
    if placement.ignored is None:
        return Picture(pixels, scored, np.zeros(pixels.shape[:2], bool))
    ignored = in_view(placement.ignored, pose, view, 1)
    return Picture(pixels, scored & ~codes_touched(ignored, view), ignored)


def levelling_gain(grey: Pixels, mask: Mask) -> float:
    """The factor that brings the masked pixels to a standard brightness."""
    return STANDARD_LEVEL_DN / max(cv2.mean(grey, mask)[0], STANDARD_LEVEL_DN / 4)


def levelled(view_pixels: Pixels, scored: Mask) -> Pixels:
    """The view at a standard brightness, so that a lamp that dims a little changes no code."""
    height, width = view_pixels.shape[:2]
    mask = cv2.resize(scored.view(np.uint8), (width, height), interpolation=cv2.INTER_NEAREST)
    return cv2.convertScaleAbs(view_pixels, alpha=levelling_gain(to_grey(view_pixels), mask))


def on_frame(codes: Floats, placement: Placement, view: View) -> Floats:
    """A map of the view's codes, laid on the frame's cells."""
    matrix = placement.pose.matrix(codes.shape, view.stride * view.frame_px_per_px, CELL_PX)
    return cv2.warpAffine(codes, matrix, placement.scored.shape[::-1], borderMode=cv2.BORDER_REPLICATE)
