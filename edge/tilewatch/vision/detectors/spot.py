"""Checks the tile detector's strongest peaks again, with a nearest-neighbour memory of ResNet-18 features.

On a rough part the tile detector cannot tell a defect from the part's own specks and edges, and in a large
frame the whole-part view is too coarse to see it. It is enough that the defect is among the peaks.
"""

from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from tilewatch.records import CELL_PX, Floats, Indices, Pixels
from tilewatch.vision.detectors.base import Detector, Subject, Work
from tilewatch.vision.graph import Graph
from tilewatch.vision.memory import Memory
from tilewatch.vision.model_file import Model
from tilewatch.vision.pyramid import halve
from tilewatch.vision.scoring import Evidence, highest_cells
from tilewatch.vision.tiling import crop_around
from tilewatch.vision.view import levelling_gain

FRAME_PX_PER_PX = 2
"""The encoder sees each crop halved."""
_CROP_PX = 128
BATCH = 16
_FEWEST, _MOST = 32, 192
_CELLS_PER_SPOT = 800
APART_CELLS, _BROAD_APART_CELLS = 3, 5
_BROAD_SIGMA_CELLS = 2
_BOOST = 0.35
_CLEAR_OF_IGNORED = np.ones((9, 9), np.uint8)


class Spots(NamedTuple):
    cells: Indices
    boosts: Floats
    """Added to each one's error, for how far the tile detector's blurred map stands out there."""


class SpotDetector(Detector):
    name = "spot"
    second_pass = True

    def __init__(self, model: Model) -> None:
        self._encoder = model.graphs["spot/encoder"]
        self._memory = Memory(model, self.name)
        self.graphs = self._encoder, *self._memory.graphs

    @classmethod
    def is_in(cls, model: Model) -> bool:
        return cls.name in model.spec.scales

    def plan(self, subject: Subject) -> Work:
        cells, boosts = spots_of(subject, spot_count(subject))
        gain = gain_of(subject)
        errors = np.full(len(cells), np.inf, np.float32)

        def score(some: slice) -> None:
            errors[some] = self._memory.errors(encode(self._encoder, crops_of(subject, cells[some], gain)))

        def finish() -> Evidence:
            raw = np.zeros(subject.placement.scored.shape, np.float32)
            np.maximum.at(raw.ravel(), cells, errors + boosts)
            return Evidence(raw, subject.placement.scored, float(raw.max()))

        return Work([partial(score, slice(n, n + BATCH)) for n in range(0, len(cells), BATCH)], finish)


def spot_count(subject: Subject) -> int:
    count = cv2.countNonZero(subject.placement.scored) // _CELLS_PER_SPOT
    return min(max(count // BATCH * BATCH, _FEWEST), _MOST)


def spots_of(subject: Subject, count: int) -> Spots:
    """Most are the tile detector's highest peaks. The rest are its blurred map's, for faint cracks."""
    watched, sharp = subject.placement.scored, subject.evidence["tile"].raw
    if subject.placement.ignored is not None:
        watched = cv2.subtract(watched, cv2.dilate(subject.placement.ignored, _CLEAR_OF_IGNORED))
    broad = cv2.GaussianBlur(sharp, (0, 0), _BROAD_SIGMA_CELLS)
    cells = np.append(
        highest_cells(sharp, watched, count - count // 3, APART_CELLS),
        highest_cells(broad, watched, count // 3, _BROAD_APART_CELLS),
    )
    heights = broad.flat[cells]
    return Spots(cells, _BOOST * np.log1p(np.maximum(heights - np.median(heights), 0)))


def gain_of(subject: Subject) -> float:
    return levelling_gain(subject.pyramid.cells, subject.placement.scored)


def crops_of(subject: Subject, cells: Indices, gain: float) -> list[Pixels]:
    rows, columns = np.unravel_index(cells, subject.placement.scored.shape)
    centres = np.column_stack([columns, rows]) * CELL_PX + CELL_PX // 2
    return [
        cv2.convertScaleAbs(halve(crop_around(subject.pixels, x, y, _CROP_PX)), alpha=gain)
        for x, y in centres.tolist()
    ]


def encode(encoder: Graph, crops: list[Pixels]) -> Floats:
    """One row of features for each of at most BATCH crops."""
    return encoder.floats(np.stack(crops + crops[:1] * (BATCH - len(crops))))[: len(crops)]
