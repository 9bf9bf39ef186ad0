"""The whole-part detector of format 1 models: ResNet-18 codes, compared with their nearest prototypes."""

import math

import cv2
import numpy as np

from tilewatch.records import Floats, Pixels
from tilewatch.vision.detectors.base import Detector, Subject, Work
from tilewatch.vision.model_file import Model
from tilewatch.vision.scoring import Evidence
from tilewatch.vision.view import in_view, levelled, on_frame, picture_of

_SMOOTHING_CODES = 1.75
_MEMORY_LIFT = 0.75
"""Added inside the memory graph, to keep its answers above zero."""


class Format1WholeDetector(Detector):
    name = "whole"
    one_thread = True

    def __init__(self, model: Model) -> None:
        self._view = model.spec.view
        self.graphs = self._encoder, self._memory = model.graphs["encoder"], model.graphs["memory"]
        self._usual_error = float(model.arrays["whole/usual_error"])
        self._defect_head = model.arrays.get("whole/defect_head")

    @classmethod
    def is_in(cls, model: Model) -> bool:
        return model.spec.format_version == 1

    def plan(self, subject: Subject) -> Work:
        return Work.in_one_job(lambda: self._examine(subject))

    def _examine(self, subject: Subject) -> Evidence:
        view, placement = self._view, subject.placement
        pixels, _, ignored = picture_of(subject.pyramid, placement, view)
        pixels[ignored] = 128
        scored = in_view(placement.scored, placement.pose, view, view.stride)
        codes = self._encode(levelled(pixels, scored))
        excess = self._distances(codes) - self._usual_error
        if (head := self._defect_head) is not None:
            excess += np.maximum(codes @ head[:-1] + head[-1], 0)
        if view.baseline_share:
            excess = excess - view.baseline_share * np.median(excess[scored])
        smooth = cv2.GaussianBlur(excess * scored, (0, 0), _SMOOTHING_CODES, borderType=cv2.BORDER_CONSTANT)
        return Evidence.of(on_frame(smooth, placement, view), placement.scored)

    def _encode(self, pixels: Pixels) -> Floats:
        """Codes as (rows, columns, depth). The last two channels give each code's place in the view."""
        codes = self._encoder.floats(pixels)
        rows, columns = codes.shape[:2]
        step = self._view.place_weight / math.sqrt(rows * columns)
        codes[..., -2] = (np.arange(rows)[:, None] - (rows - 1) / 2) * step
        codes[..., -1] = (np.arange(columns) - (columns - 1) / 2) * step
        return codes

    def _distances(self, codes: Floats) -> Floats:
        """|z − p|² = |z|² − 2(z·p − |p|²/2), and the graph gives the largest value of the bracket."""
        quantised = self._memory.input.from_float(codes)
        seen = self._memory.input.to_float(quantised)
        nearest = self._memory.floats(quantised).reshape(codes.shape[:2]) - _MEMORY_LIFT
        squared: Floats = np.einsum("yxc,yxc->yx", seen, seen) - 2 * nearest
        return np.sqrt(np.maximum(squared, 0))
