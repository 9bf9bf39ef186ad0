"""Separates the part from the background, on a copy of the frame with one pixel per cell."""

from dataclasses import dataclass

import cv2
import numpy as np

from tilewatch.records import Mask, Pixels
from tilewatch.vision.spec import Backdrop

_SQUARE_3 = np.ones((3, 3), np.uint8)
_SHADOW_DARKNESS, _SHADOW_STEP = 0.9, 0.25
"""As shares of the part's contrast with the background. The step is over two cells."""


@dataclass(frozen=True)
class Silhouette:
    """The largest object in view. Masks hold 0 and 255; areas and lengths are in cells."""

    material: Mask
    """Where the part hides the background: bores are open."""
    filled: Mask
    """Everything inside the outer edge, so that bores and dark pits are included."""
    centre_xy: tuple[float, float]
    area: float
    next_area: float
    """The area of the second largest object."""
    border_contact: int
    belt_level: float
    contrast: float


def otsu_levels(grey: Pixels) -> tuple[float, float]:
    """The mean grey levels of the dark and the bright class."""
    counts = cv2.calcHist([grey], [0], None, [256], [0, 256]).ravel().astype(np.float64)
    below, weight = np.cumsum(counts), np.cumsum(counts * np.arange(256))
    above = below[-1] - below
    dark, bright = weight / np.maximum(below, 1), (weight[-1] - weight) / np.maximum(above, 1)
    split = int(np.argmax(below * above * (bright - dark) ** 2))
    if below[split] * above[split] == 0:
        return float(dark[-1]), float(dark[-1])
    return float(dark[split]), float(bright[split])


def border_of(image: Pixels) -> Pixels:
    """The outermost values, in one round."""
    return np.concatenate([image[0], image[1:-1, -1], image[-1, ::-1], image[-2:0:-1, 0]])


def largest_object(mask: Mask) -> tuple[Mask, dict[str, float], float]:
    """The filled mask and the moments of the largest connected object, and the area of the next one."""
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    areas = np.array([cv2.contourArea(contour) for contour in contours] + [0.0, 0.0])
    first, second = np.argsort(-areas, kind="stable")[:2]
    filled = np.zeros_like(mask)
    if not contours:
        return filled, {"m00": 0.0}, 0.0
    cv2.drawContours(filled, contours, int(first), 255, cv2.FILLED)
    return filled, cv2.moments(contours[first]), float(areas[second])


def _border_contact(cells: Pixels, filled: Mask, background: float, part: float) -> int:
    """How many cells of the frame's edge the part touches. Its shadow does not count.

    A shadow joins the silhouette of a dark part. It is lighter than the part, and it has no sharp edge.
    """
    touching = border_of(filled) > 0
    if part < background and touching.any():
        darkness = (background - border_of(cells).astype(np.float32)) / (background - part)
        steps = np.abs(np.roll(darkness, 1) - np.roll(darkness, -1))
        if darkness[touching].max() < _SHADOW_DARKNESS and steps[touching].max() < _SHADOW_STEP:
            return 0
    return int(touching.sum())


def find_silhouette(cells: Pixels, backdrop: Backdrop) -> Silhouette:
    dark, bright = otsu_levels(cells)
    background, part = (dark, bright) if backdrop.part_is_bright else (bright, dark)
    side = cv2.THRESH_BINARY if backdrop.part_is_bright else cv2.THRESH_BINARY_INV
    _, mask = cv2.threshold(cells, background + backdrop.cut * (part - background), 255, side)
    # Opening drops dust, also where it touches the part. The scoring margin covers burrs that it drops.
    mask = cv2.morphologyEx(mask, cv2.MORPH_OPEN, _SQUARE_3)
    filled, moments, next_area = largest_object(mask)
    area = moments["m00"]
    return Silhouette(
        material=cv2.bitwise_and(mask, filled),
        filled=filled,
        centre_xy=(moments["m10"] / area, moments["m01"] / area) if area else (0.0, 0.0),
        area=area,
        next_area=next_area,
        border_contact=_border_contact(cells, filled, background, part),
        belt_level=background,
        contrast=bright - dark,
    )
