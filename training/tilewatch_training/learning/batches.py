"""Training batches for the tile network: augmented crops, most with painted defects."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from tilewatch.records import CELL_PX, Floats, Pixels
from tilewatch.vision.tiling import CROP_PX, RIM_PX
from tilewatch_training.learning.augmentation import Augmenter
from tilewatch_training.learning.painting import paint
from tilewatch_training.learning.patches import DEFECT, PART, PATCH_PX, UNKNOWN, Patches

BATCH = 16
_HARD, _REAL = 4, 2
"""How many crops of a batch come from those patches, when there are any."""
_CELL = np.ones((CELL_PX, CELL_PX), np.uint8)


class Batch(NamedTuple):
    """Pixels are in grey levels, with a channel axis. The masks have one value per cell."""

    inputs: Floats
    clean: Floats
    defective: Floats
    good: Floats
    """Cells beside a defect, or with only a trace of one, are neither defective nor good."""


@dataclass
class Batches:
    usual: Patches
    augmenter: Augmenter
    seed: int
    hard: Patches | None = None
    """Good patches that the network scored highest."""
    real: Patches | None = None
    """Patches with real defects."""

    def make(self, step: int) -> Batch:
        rng = np.random.default_rng([self.seed, step])
        sources = ([self.hard] * _HARD if self.hard else []) + ([self.real] * _REAL if self.real else [])
        sources += [self.usual] * (BATCH - len(sources))
        inputs, clean, defective, good = map(
            np.stack, zip(*(self._crop(s, rng) for s in sources), strict=True)
        )
        shape = BATCH, CROP_PX, CROP_PX, -1
        return Batch(inputs.reshape(shape), clean.reshape(shape), defective, good)

    def _crop(self, patches: Patches, rng: np.random.Generator) -> Batch:
        number = rng.integers(len(patches.pixels))
        guide = cv2.resize(patches.guides[number], (PATCH_PX, PATCH_PX), interpolation=cv2.INTER_NEAREST)
        pixels, guide = self.augmenter.move(patches.pixels[number], guide, rng)
        top, left = rng.integers(PATCH_PX - CROP_PX + 1, size=2)
        inside = np.s_[top : top + CROP_PX, left : left + CROP_PX]
        clean = self.augmenter.tone(pixels[inside], rng)
        guide = _cell_centres(guide[inside])
        crop, plainness = clean.copy(), np.zeros((CROP_PX, CROP_PX), np.float32)
        paintable = np.argwhere(guide == PART)
        for _ in range(rng.integers(4) if len(paintable) and patches is not self.real else 0):
            y, x = paintable[rng.integers(len(paintable))] * CELL_PX + RIM_PX + rng.integers(CELL_PX, size=2)
            np.maximum(plainness, paint(crop, int(x), int(y), rng), out=plainness)
        peaks = _cell_centres(cv2.dilate(plainness, _CELL))
        touched = (
            cv2.dilate(((peaks > 0.3) | (guide == DEFECT)).view(np.uint8), np.ones((3, 3), np.uint8)) > 0
        )
        defective = (peaks >= 1) & (guide == PART) | (guide == DEFECT)
        good = ~touched & (guide != UNKNOWN)
        return Batch(
            _as_camera(crop), _as_camera(clean), defective.astype(np.float32), good.astype(np.float32)
        )


def _cell_centres(image: Pixels) -> Pixels:
    start = RIM_PX + CELL_PX // 2
    return image[start:-RIM_PX:CELL_PX, start:-RIM_PX:CELL_PX]


def _as_camera(crop: Floats) -> Floats:
    return np.clip(np.rint(crop, out=crop), 0, 255, out=crop)
