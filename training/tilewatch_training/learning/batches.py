"""Training batches for the tile network: augmented crops, most with painted defects."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import cv2
import numpy as np

from tilewatch.records import CELL_PX, Floats, Mask, Pixels
from tilewatch.vision.pyramid import to_grey
from tilewatch.vision.tiling import CROP_PX, RIM_PX
from tilewatch_training.learning.augmentation import Augmenter
from tilewatch_training.learning.dust import add_dust, collect_dust
from tilewatch_training.learning.painting import paint, paint_edge
from tilewatch_training.learning.patches import BACKGROUND, DEFECT, PART, PATCH_PX, UNKNOWN, Patches

BATCH = 16
_HARD, _REAL = 4, 2
"""How many crops of a batch come from those patches, when there are any."""
_EDGE_DEFECTS = 0.55
"""The share of the crops with an edge that get a burr or a notch on it."""
_CELL = np.ones((CELL_PX, CELL_PX), np.uint8)


class Batch(NamedTuple):
    """Pixels are in grey levels, with a channel axis. The masks have one value per cell."""

    inputs: Floats
    clean: Floats
    defective: Floats
    """The weight of each defective cell, and 0 elsewhere."""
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

    _dust: list[Floats] = field(init=False)

    def __post_init__(self) -> None:
        self._dust = collect_dust(self.usual, np.random.default_rng(self.seed))

    def make(self, step: int, boldness: float) -> Batch:
        rng = np.random.default_rng([self.seed, step])
        sources = ([self.hard] * _HARD if self.hard else []) + ([self.real] * _REAL if self.real else [])
        sources += [self.usual] * (BATCH - len(sources))
        inputs, clean, defective, good = map(
            np.stack, zip(*(self._crop(s, boldness, rng) for s in sources), strict=True)
        )
        shape = BATCH, CROP_PX, CROP_PX, -1
        return Batch(inputs.reshape(shape), clean.reshape(shape), defective, good)

    def _crop(self, patches: Patches, boldness: float, rng: np.random.Generator) -> Batch:
        number = rng.integers(len(patches.pixels))
        guide = cv2.resize(patches.guides[number], (PATCH_PX, PATCH_PX), interpolation=cv2.INTER_NEAREST)
        pixels, guide = self.augmenter.move(patches.pixels[number], guide, rng)
        top, left = rng.integers(PATCH_PX - CROP_PX + 1, size=2)
        inside = np.s_[top : top + CROP_PX, left : left + CROP_PX]
        clean = self.augmenter.tone(pixels[inside], rng)
        pixel_guide = guide[inside]
        guide = _cell_centres(pixel_guide)
        on_background = _background_pixels(clean, pixel_guide == BACKGROUND)
        add_dust(clean, on_background, self._dust, rng)
        crop, touched = clean.copy(), guide == DEFECT
        defective = _weighted(touched)
        for painted in (
            () if patches is self.real else _paint_defects(crop, guide, on_background, boldness, rng)
        ):
            defective = np.maximum(defective, _weighted((painted >= 1) & (guide != UNKNOWN)))
            touched |= painted > 0.3
        good = (cv2.dilate(touched.view(np.uint8), np.ones((3, 3), np.uint8)) == 0) & (guide != UNKNOWN)
        return Batch(np.rint(crop), clean, defective, good.astype(np.float32))


def _paint_defects(
    crop: Floats, guide: Pixels, on_background: Mask, boldness: float, rng: np.random.Generator
) -> Iterator[Floats]:
    """Paints a few defects in place, and yields how plainly each one shows in every cell."""
    if on_background.any() and rng.random() < _EDGE_DEFECTS:
        yield _cell_centres(cv2.dilate(paint_edge(crop, on_background, rng), _CELL))
    paintable = np.argwhere(guide == PART)
    for _ in range(rng.integers(5) if len(paintable) else 0):
        x, y = _point_in(paintable, rng)
        if not on_background[y, x]:
            plainness = _cell_centres(cv2.dilate(paint(crop, x, y, boldness, rng), _CELL))
            # What runs on over the background could as well be dust, so it counts neither way.
            yield np.where(guide > BACKGROUND, plainness, np.minimum(plainness, 0.5))


def _background_pixels(crop: Floats, surely_background: Mask) -> Mask:
    """The background, followed pixel by pixel from the guide's coarse cells up to the part's edge."""
    mask = surely_background.view(np.uint8)
    if not mask.any():
        return mask
    grey = cv2.blur(to_grey(crop), (3, 3))
    mean, deviation = (value.item() for value in cv2.meanStdDev(grey, mask=mask))
    like_background = (np.abs(grey - mean) < 2 * deviation + 4).view(np.uint8)
    near = cv2.dilate(mask, np.ones((4 * CELL_PX + 1,) * 2, np.uint8))
    return cv2.bitwise_or(mask, cv2.bitwise_and(near, like_background))


def _weighted(cells: Mask) -> Floats:
    """A dot has a few cells and a blob a hundred. The weights keep the dots from being drowned out."""
    return np.asarray(cells / max(1, int(cells.sum())) ** 0.8, np.float32)


def _point_in(cells: Mask, rng: np.random.Generator) -> tuple[int, int]:
    y, x = cells[rng.integers(len(cells))] * CELL_PX + RIM_PX + rng.integers(CELL_PX, size=2)
    return int(x), int(y)


def _cell_centres(image: Pixels) -> Pixels:
    start = RIM_PX + CELL_PX // 2
    return image[start:-RIM_PX:CELL_PX, start:-RIM_PX:CELL_PX]
