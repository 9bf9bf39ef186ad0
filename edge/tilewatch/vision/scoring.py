"""Puts the detectors on one scale, and turns their maps into a score, a heatmap and boxes."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from tilewatch.records import CELL_PX, Defect, Floats, Indices, Mask
from tilewatch.vision.spec import Scale

MAX_DEFECTS = 50
_SLACK_PX = 2 * CELL_PX
_JOIN = np.ones((3, 3), np.uint8)


@dataclass(frozen=True)
class Evidence:
    """What one detector found: a raw score for each cell, of which only those in `mask` count."""

    raw: Floats
    mask: Mask
    peak: float

    @classmethod
    def of(cls, raw: Floats, mask: Mask) -> "Evidence":
        if not cv2.hasNonZero(mask):
            raise ValueError("no cell of the frame is scored")
        return cls(raw, mask, cv2.minMaxLoc(raw, mask)[1])


def highest_cells(scores: Floats, mask: Mask, count: int, apart: int) -> Indices:
    """The peaks of a map as flat indices, the highest first, and more than `apart` cells from each other."""
    scores = np.where(mask > 0, scores, -np.inf)
    found: list[int] = []
    while len(found) < count and scores.flat[cell := int(scores.argmax())] > -np.inf:
        found.append(cell)
        row, column = divmod(cell, scores.shape[1])
        scores[max(0, row - apart) : row + apart + 1, max(0, column - apart) : column + apart + 1] = -np.inf
    return np.array(found, int)


def to_score(raw: float, scale: Scale) -> float:
    """1 at the threshold, linear above it, and never negative."""
    excess = raw - scale.threshold
    return 1 + excess / scale.unit if excess > 0 else math.exp(excess / scale.fade)


def score_map(evidence: Evidence, scale: Scale) -> Floats:
    """`to_score` for every cell, and 0 outside the mask."""
    excess = evidence.raw - np.float32(scale.threshold)
    scores = cv2.exp(np.minimum(excess, 0) * np.float32(1 / scale.fade))
    if evidence.peak > scale.threshold:
        scores = scores + np.maximum(excess, 0) * np.float32(1 / scale.unit)
    return cv2.copyTo(scores, evidence.mask)


def find_defects(maps: dict[str, Floats], frame_shape: tuple[int, ...]) -> list[Defect]:
    """Boxes around the cells over the threshold, worst first.

    What several detectors see is listed once: with the box of the first in `maps`, and the highest score.
    """
    kept: list[Defect] = []
    for detector, scores in maps.items():
        sharper = len(kept)
        for defect in _boxes(scores, detector, frame_shape):
            same = next((n for n in range(sharper) if _centre_in(defect, kept[n])), None)
            if same is None:
                kept.append(defect)
            else:
                kept[same] = replace(kept[same], score=max(kept[same].score, defect.score))
    return sorted(kept, key=lambda defect: -defect.score)[:MAX_DEFECTS]


def _boxes(scores: Floats, detector: str, frame_shape: tuple[int, ...]) -> list[Defect]:
    over = (scores >= 1).view(np.uint8)
    # Bridging gaps of two cells keeps a faint scratch in one box.
    contours, _ = cv2.findContours(cv2.dilate(over, _JOIN), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    boxes = []
    for contour in contours:
        left, top, columns, rows = cv2.boundingRect(contour)
        region = np.s_[top : top + rows, left : left + columns]
        inside: Mask = cv2.fillPoly(np.zeros((rows, columns), np.uint8), [contour], 1, offset=(-left, -top))
        own = inside & over[region]
        x, y, width, height = (CELL_PX * n for n in cv2.boundingRect(own))
        x, y = x + CELL_PX * left, y + CELL_PX * top
        width, height = min(width, frame_shape[1] - x), min(height, frame_shape[0] - y)
        boxes.append(Defect(x, y, width, height, cv2.minMaxLoc(scores[region], own)[1], detector))
    return sorted(boxes, key=lambda d: -d.score)[:MAX_DEFECTS]


def _centre_in(inner: Defect, outer: Defect) -> bool:
    return (
        -_SLACK_PX <= inner.x + inner.width / 2 - outer.x <= outer.width + _SLACK_PX
        and -_SLACK_PX <= inner.y + inner.height / 2 - outer.y <= outer.height + _SLACK_PX
    )


def with_millimetres(defect: Defect, um_per_px: float | None) -> Defect:
    if um_per_px is None:
        return defect
    width_mm, height_mm = (round(side * um_per_px / 1000, 3) for side in (defect.width, defect.height))
    return replace(defect, width_mm=width_mm, height_mm=height_mm)
