"""Finds material where good parts have none, or the reverse."""

import cv2

from tilewatch.vision.detectors.base import Detector, Subject, Work
from tilewatch.vision.model_file import Model
from tilewatch.vision.scoring import Evidence


class OutlineDetector(Detector):
    """A cell's raw score is how deep it lies inside a deviation from the taught outline, in cells."""

    name = "outline"
    shown_when_calm = False

    def __init__(self, model: Model) -> None:
        """The locator has already compared the outlines."""

    @classmethod
    def is_in(cls, model: Model) -> bool:
        return model.spec.backdrop is not None

    def plan(self, subject: Subject) -> Work:
        deviation, scored = subject.placement.deviation, subject.placement.scored
        assert deviation is not None
        return Work((), lambda: Evidence.of(cv2.distanceTransform(deviation, cv2.DIST_L2, 3), scored))
