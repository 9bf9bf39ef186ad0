"""Frames in forms that a browser shows, made at the least cost to inspection."""

import cv2
import numpy as np

from tilewatch.dataset.images import encode_image
from tilewatch.records import Pixels

_PREVIEW_SIDE = 1500


def preview_jpeg(pixels: Pixels) -> bytes:
    # OpenCV halves a frame several times faster than it reduces one by any other factor.
    while max(pixels.shape[:2]) > _PREVIEW_SIDE and min(pixels.shape[:2]) > 1:
        pixels = cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return encode_image(_eight_bits(pixels), ".jpg")


def full_bmp(pixels: Pixels) -> bytes:
    """Every pixel as it is. A PNG would take ten times as long to make."""
    return encode_image(_eight_bits(pixels), ".bmp")


def heat_png(rgba: Pixels) -> bytes:
    return cv2.imencode(".png", cv2.cvtColor(rgba, cv2.COLOR_RGBA2BGRA))[1].tobytes()


def _eight_bits(pixels: Pixels) -> Pixels:
    """Only a replayed file can be deeper. It is stretched, for the eye alone."""
    if pixels.dtype == np.uint8:
        return pixels
    return cv2.convertScaleAbs(pixels, alpha=255 / max(1, int(pixels.max())))
