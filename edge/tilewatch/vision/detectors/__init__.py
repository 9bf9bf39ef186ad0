"""The detectors. To add one, write a `Detector`, list it here, and let training give it a scale."""

from tilewatch.vision.detectors.base import Detector
from tilewatch.vision.detectors.outline import OutlineDetector
from tilewatch.vision.detectors.spot import SpotDetector
from tilewatch.vision.detectors.tile import TileDetector
from tilewatch.vision.detectors.whole import WholeDetector
from tilewatch.vision.detectors.whole_format_1 import Format1WholeDetector
from tilewatch.vision.model_file import Model

DETECTORS: tuple[type[Detector], ...] = (
    TileDetector,
    OutlineDetector,
    SpotDetector,
    WholeDetector,
    Format1WholeDetector,
)
"""The one that places a defect most exactly comes first. Its box is kept where several see the same."""


def detectors_of(model: Model) -> list[Detector]:
    return [kind(model) for kind in DETECTORS if kind.is_in(model)]
