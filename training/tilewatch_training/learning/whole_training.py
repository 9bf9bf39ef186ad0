"""Trains the whole-part detector."""

from functools import partial

import cv2
import numpy as np

from tilewatch.records import Array, Floats, Mask
from tilewatch.vision.detectors import whole
from tilewatch.vision.detectors.base import Subject
from tilewatch.vision.view import STANDARD_LEVEL_DN, Picture, codes_touched, in_view, levelled, picture_of
from tilewatch_training.learning import dino
from tilewatch_training.learning.augmentation import Augmenter
from tilewatch_training.learning.memory_training import MOST_FRAMES, Described, MemoryTrainer
from tilewatch_training.learning.preparation import Prepared
from tilewatch_training.learning.pretrained import Weights
from tilewatch_training.learning.probes import with_probe
from tilewatch_training.learning.quantise import Exported, export_dynamic
from tilewatch_training.learning.survey import in_parallel, some_with_relabelled
from tilewatch_training.learning.views import ViewSize
from tilewatch_training.recipe import Recipe
from tilewatch_training.samples import Sample

_PLACE_WEIGHT = 2.0
_AUGMENTED_COPIES = 3


def train_whole(prepared: Prepared, weights: Weights, recipe: Recipe) -> "WholeTrainer":
    """The large view costs five times the small one, and a plain part does not need it."""
    for size in prepared.settled.views:
        trainer = WholeTrainer(prepared, size, weights, recipe)
        if trainer.is_plain():
            break
    return trainer


class WholeTrainer(MemoryTrainer):
    name = whole.WholeDetector.name

    def __init__(self, prepared: Prepared, size: ViewSize, weights: Weights, recipe: Recipe) -> None:
        self.size, self._augmenter = size, Augmenter(recipe.augmentation)
        # A feature in the wrong place is a fault, unless turned pictures count as good.
        place_weight = 0.0 if self._augmenter.turns_and_flips else _PLACE_WEIGHT
        self.view = prepared.settled.views[size].model_copy(update={"place_weight": place_weight})
        self._pictures = prepared.pictures[size]
        samples = some_with_relabelled(list(self._pictures), MOST_FRAMES, recipe.seed)
        self._usual_view = _mean_view([self._pictures[s] for s in samples if not s.relabelled])
        example = np.atleast_3d(self._usual_view if recipe.ignore else self._pictures[samples[0]].pixels)
        self.encoder = export_dynamic(
            "whole/encoder", lambda steps: dino.features(steps, weights), (example[None] ^ 128).view(np.int8)
        )
        copies = min(_AUGMENTED_COPIES, max(1, MOST_FRAMES // len(samples) - 1)) * self._augmenter.moves
        jobs = [
            (sample, [recipe.seed, n, copy]) for copy in range(1 + copies) for n, sample in enumerate(samples)
        ]
        frames = list(in_parallel("Learning the whole part", lambda job: self._describe(*job), jobs))
        super().__init__(frames, recipe.seed)

    def _describe(self, sample: Sample, seeds: list[int]) -> Described:
        picture, is_copy = self._pictures[sample], seeds[-1] > 0
        if is_copy:
            picture = self._augmented(picture, np.random.default_rng(seeds))
        peak = None if is_copy else partial(_peak, picture.scored)
        return Described(sample, self._encode(picture).astype(np.float16), peak)

    def _encode(self, picture: Picture) -> Floats:
        return whole.encode(
            self.encoder.graph, whole.filled(picture, self._usual_view), picture.scored, self.view
        )

    def _augmented(self, picture: Picture, rng: np.random.Generator) -> Picture:
        guide = cv2.resize(
            picture.scored.view(np.uint8), picture.ignored.shape[::-1], interpolation=cv2.INTER_NEAREST
        )
        pixels, guide = self._augmenter.move(whole.filled(picture, self._usual_view), guide, rng)
        toned = self._augmenter.tone(pixels, rng).astype(np.uint8)
        middles = slice(self.view.stride // 2, None, self.view.stride)
        scored = guide[middles, middles] > 0
        return Picture(toned, scored if scored.any() else picture.scored, np.zeros_like(picture.ignored))

    def _marked_codes(self, subject: Subject, cells: Mask) -> Floats:
        picture = picture_of(subject.pyramid, subject.placement, self.view)
        marked = codes_touched(in_view(cells.view(np.uint8), subject.placement.pose, self.view, 1), self.view)
        return np.asarray(self._encode(picture)[marked[picture.scored]])

    def _probed(self, sample: Sample, rng: np.random.Generator) -> Described:
        pixels, scored, ignored = self._pictures[sample]
        code = rng.choice(np.argwhere(scored))
        y, x = (code * self.view.stride + rng.integers(self.view.stride, size=2)).tolist()
        marked = Picture(with_probe(levelled(pixels, scored), x, y, rng), scored, ignored)
        return Described(sample, self._encode(marked), partial(_peak, scored))

    def export(self) -> tuple[dict[str, Exported], dict[str, Array]]:
        graphs, arrays = super().export()
        return graphs, arrays | {"whole/usual_view": self._usual_view}


def _peak(scored: Mask, errors: Floats) -> float:
    return float(whole.smoothed(errors, scored).max())


def _mean_view(pictures: list[Picture]) -> Array:
    """Each pixel's mean over the levelled views in which it is not ignored."""
    total = np.full(pictures[0].pixels.shape, STANDARD_LEVEL_DN * 1e-3, np.float32)
    count = np.full(total.shape, 1e-3, np.float32)
    for pixels, scored, ignored in pictures:
        seen = (~ignored).view(np.uint8)
        cv2.accumulate(levelled(pixels, scored), total, seen)
        cv2.accumulate(np.ones_like(pixels), count, seen)
    return np.asarray(np.rint(total / count), np.uint8)
