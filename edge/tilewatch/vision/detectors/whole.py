"""Finds what is unlike good parts in an upright view: a nearest-neighbour memory of DINOv2 features."""

import math

import cv2
import numpy as np

from tilewatch.records import Floats, Mask, Pixels
from tilewatch.vision.detectors.base import Detector, Subject, Work
from tilewatch.vision.graph import Graph
from tilewatch.vision.memory import Memory
from tilewatch.vision.model_file import Model
from tilewatch.vision.scoring import Evidence
from tilewatch.vision.spec import View
from tilewatch.vision.view import Picture, levelled, on_frame, picture_of

_SMOOTHING_CODES = (0.4, 0.9)
"""The mean of two Gaussians serves a speck within one code as well as a faint mark over several."""


class WholeDetector(Detector):
    name = "whole"
    one_thread = True

    def __init__(self, model: Model) -> None:
        self._view = model.spec.view
        self._encoder = model.graphs["whole/encoder"]
        self._usual_view = model.arrays["whole/usual_view"]
        self._memory = Memory(model, self.name)
        self.graphs = self._encoder, *self._memory.graphs

    @classmethod
    def is_in(cls, model: Model) -> bool:
        return model.spec.format_version > 1

    def plan(self, subject: Subject) -> Work:
        return Work.in_one_job(lambda: self._examine(subject))

    def _examine(self, subject: Subject) -> Evidence:
        picture = picture_of(subject.pyramid, subject.placement, self._view)
        codes = encode(self._encoder, filled(picture, self._usual_view), picture.scored, self._view)
        smooth = smoothed(self._memory.errors(codes), picture.scored)
        laid = Evidence.of(on_frame(smooth, subject.placement, self._view), subject.placement.scored)
        # The cells fall between the codes, and that must not lower the peak.
        peak = float(smooth.max())
        return Evidence(laid.raw * np.float32(peak / max(laid.peak, 1e-6)), laid.mask, peak)


def filled(picture: Picture, usual_view: Pixels) -> Pixels:
    """The levelled view, with its ignored regions as good parts look there.

    On a part that turns they fall on another piece each time, and a blank would be a defect of its own.
    """
    return cv2.copyTo(usual_view, picture.ignored.view(np.uint8), levelled(picture.pixels, picture.scored))


def encode(encoder: Graph, pixels: Pixels, scored: Mask, view: View) -> Floats:
    """One row for each scored code: its features, then its place in the view."""
    places = (np.argwhere(scored) - np.array(scored.shape) / 2) * (view.place_weight / math.sqrt(scored.size))
    return np.hstack([encoder.floats(pixels)[scored], places], dtype=np.float32)


def smoothed(errors: Floats, scored: Mask) -> Floats:
    """The errors of the scored codes as a map of the view, which is 0 elsewhere."""
    grid = np.zeros(scored.shape, np.float32)
    grid[scored] = errors
    narrow, broad = (
        cv2.GaussianBlur(grid, (0, 0), sigma, borderType=cv2.BORDER_CONSTANT) for sigma in _SMOOTHING_CODES
    )
    return np.asarray((narrow + broad) / 2 * scored, np.float32)
