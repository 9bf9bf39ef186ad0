"""One picture of a data set, whatever layout it came from."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from tilewatch.dataset.images import read_image
from tilewatch.errors import ImageError
from tilewatch.records import Mask

_HALF_BRIGHT = 127
# A bright mask with more levels than this has soft edges, and not classes.
_MAX_CLASSES = 8


class Condition(NamedTuple):
    """The light that a frame was taken under. An axis that was not recorded is None."""

    elevation_deg: float | None = None
    azimuth_deg: float | None = None
    level: float | None = None


_UNRECORDED = Condition()


@dataclass(frozen=True)
class Sample:
    path: Path
    part: str
    """The physical part. Frames of one part never fall on both sides of a split."""
    defective: bool = False
    defect_type: str | None = None
    condition: Condition = _UNRECORDED
    mask: Path | None = None
    """An image that marks the defect on a dark background."""
    boxes: tuple[tuple[int, int, int, int], ...] = ()
    """Defects as x, y, width and height in frame pixels."""
    relabelled: bool = False
    """An operator labelled this frame on the line, so it never sets the threshold."""
    imaging: tuple[tuple[str, str], ...] = ()
    """The camera's settings, if `capture` took the frame."""


def file_hash(sample: Sample) -> str:
    """What a model remembers a training frame by. Empty if the file cannot be read: decoding will name it."""
    try:
        with sample.path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:16]
    except OSError:
        return ""


def _read_marks(path: Path) -> Mask:
    """Labelling tools give each class a number or a colour. Painting tools leave soft edges and noise."""
    pixels = read_image(path)
    levels = pixels if pixels.ndim == 2 else pixels.max(axis=2)
    darkest, brightest = levels.min(), levels.max()
    if darkest > _HALF_BRIGHT and (pixels != pixels[0, 0]).any():
        raise ImageError(f"The mask {path} has no dark background. Paint the defect white on black.")
    marks: Mask = levels > (darkest if darkest < brightest else 0)
    if brightest > _HALF_BRIGHT and len(np.unique(levels[marks])) > _MAX_CLASSES:
        return levels > _HALF_BRIGHT
    return marks


def truth_of(sample: Sample, shape: tuple[int, ...] | None) -> Mask | None:
    """True on the defect, in the frame's shape: from the mask, else from the boxes. None with neither."""
    if sample.mask:
        truth = _read_marks(sample.mask)
        if shape and abs(truth.shape[1] / truth.shape[0] * shape[0] / shape[1] - 1) > 0.05:
            raise ImageError(
                f"The mask {sample.mask} has another shape than its frame. Draw it on that frame."
            )
        if shape and truth.shape != shape:
            truth = cv2.resize(truth.view(np.uint8), shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT) > 0
        if not truth.any():
            raise ImageError(f"The mask {sample.mask} marks nothing. Paint the defect white on black.")
        return truth
    if not (sample.boxes and shape):
        return None
    truth = np.zeros(shape, bool)
    for x, y, width, height in sample.boxes:
        truth[y : y + height, x : x + width] = True
    return truth
