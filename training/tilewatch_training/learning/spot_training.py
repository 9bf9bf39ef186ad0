"""Trains the spot detector, whose memory holds the good places that the tile detector takes for defects."""

from collections.abc import Sequence
from functools import partial

import cv2
import keras
import numpy as np

from tilewatch.records import Floats, Indices, Mask, Pixels
from tilewatch.vision.detectors import spot
from tilewatch.vision.detectors.base import Subject
from tilewatch.vision.model_file import Model
from tilewatch.vision.scoring import highest_cells
from tilewatch_training.learning.examples import examine
from tilewatch_training.learning.memory_training import MOST_FRAMES, Described, MemoryTrainer
from tilewatch_training.learning.pretrained import Weights
from tilewatch_training.learning.probes import with_probe
from tilewatch_training.learning.quantise import Exported, export_int8, scaled
from tilewatch_training.learning.resnet import centre_features
from tilewatch_training.learning.survey import in_parallel, some_with_relabelled
from tilewatch_training.samples import Sample

_SPOTS = 16_000
_MOST_TIMES = 3
"""The memory learns up to this many times the peaks that are checked, as a new frame's will differ."""
_EXAMPLE_BATCHES = 12
_CAUTIOUS_SPREAD = 0.3
"""Its scores spread wider than a small sample shows. Beside a large view, it can afford to allow for that."""


class SpotTrainer(MemoryTrainer):
    name = spot.SpotDetector.name

    def __init__(
        self, model: Model, good: Sequence[Sample], weights: Weights, seed: int, is_backup: bool
    ) -> None:
        if is_backup:
            self.usual_spread = _CAUTIOUS_SPREAD
        samples = some_with_relabelled(good, MOST_FRAMES // 2, seed)
        found = []
        for sample, subject in examine("Finding the tile detector's peaks", model, samples):
            usual = spot.spot_count(subject)
            checked = spot.spots_of(subject, usual)
            more = spot.spots_of(subject, int(np.clip(_SPOTS // len(samples), usual, _MOST_TIMES * usual)))
            cells = np.append(checked.cells, np.setdiff1d(more.cells, checked.cells))
            found.append((sample, checked.boosts, _crops(subject, cells)))
        self.encoder = _export_encoder([crop for *_, crops in found for crop in crops], weights, seed)
        codes = in_parallel("Learning the peaks", self._encode, [crops for *_, crops in found])
        frames = [
            Described(sample, own, partial(_peak, boosts))
            for (sample, boosts, _), own in zip(found, codes, strict=True)
        ]
        self._some_crops = {sample: crops[: spot.BATCH] for sample, _, crops in found}
        super().__init__(frames, seed)

    def _probed(self, sample: Sample, rng: np.random.Generator) -> Described:
        crop = self._some_crops[sample][rng.integers(len(self._some_crops[sample]))]
        marked = with_probe(crop, crop.shape[1] // 2, crop.shape[0] // 2, rng)
        return Described(sample, self._encode([marked]), partial(_peak, np.zeros(1)))

    def _encode(self, crops: list[Pixels]) -> Floats:
        batches = [crops[n : n + spot.BATCH] for n in range(0, len(crops), spot.BATCH)]
        return np.concatenate([spot.encode(self.encoder.graph, batch) for batch in batches])

    def _marked_codes(self, subject: Subject, cells: Mask) -> Floats:
        near = cv2.dilate(cells.view(np.uint8), np.ones((3, 3), np.uint8))
        peaks = highest_cells(subject.evidence["tile"].raw, near, spot.BATCH, spot.APART_CELLS)
        return self._encode(_crops(subject, peaks))


def _crops(subject: Subject, cells: Indices) -> list[Pixels]:
    return spot.crops_of(subject, cells, spot.gain_of(subject))


def _peak(boosts: Floats, errors: Floats) -> float:
    """The spots that the line would check come first."""
    return float((errors[: len(boosts)] + boosts).max())


def _export_encoder(crops: list[Pixels], weights: Weights, seed: int) -> Exported:
    rng = np.random.default_rng(seed)
    examples = np.stack([crops[n] for n in rng.integers(len(crops), size=_EXAMPLE_BATCHES * spot.BATCH)])
    # Stark blots leave the int8 ranges room for defects.
    for example in examples[::4]:
        centre = (example.shape[0] // 2 + rng.integers(-8, 9, 2)).tolist()
        cv2.circle(example, centre, int(rng.integers(3, 12)), rng.integers(256, size=3).tolist(), cv2.FILLED)
    image = keras.Input(np.atleast_3d(examples[0]).shape)
    network = keras.Model(image, centre_features(image, weights))
    return export_int8("spot/encoder", network, np.split(scaled(examples), _EXAMPLE_BATCHES), spot.BATCH)
