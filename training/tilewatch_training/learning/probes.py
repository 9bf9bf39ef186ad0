"""Faint marks of a fixed size and contrast, which show how far a defect would stand from good parts."""

import cv2
import numpy as np

from tilewatch.records import Pixels

_RADIUS_PX = 4
_CONTRAST_DN = 22


def with_probe(pixels: Pixels, x: int, y: int, rng: np.random.Generator) -> Pixels:
    """A copy with a soft spot, darker or brighter."""
    disc = cv2.circle(np.zeros(pixels.shape[:2], np.float32), (x, y), _RADIUS_PX, 1.0, cv2.FILLED)
    change = cv2.GaussianBlur(disc, (0, 0), 1) * rng.choice([-_CONTRAST_DN, _CONTRAST_DN])
    return np.asarray(np.clip(pixels + (change if pixels.ndim == 2 else change[..., None]), 0, 255), np.uint8)
