"""What training has in common for the detectors that have a nearest-neighbour memory."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from tilewatch.records import Array, Floats, Mask
from tilewatch.vision.detectors.base import Subject
from tilewatch.vision.memory import likeness_to_defects
from tilewatch_training.learning.memory_fitting import Compared, FittedMemory
from tilewatch_training.learning.quantise import Exported
from tilewatch_training.learning.survey import in_parallel
from tilewatch_training.learning.thresholds import USUAL_SPREAD, MemoryTail
from tilewatch_training.samples import Sample

MOST_FRAMES = 240
"""That fill a memory. A larger set gives a sample."""
_DEPTH = 384
_DEFECT_CODES, _DEFECT_CODES_PER_FRAME = 1024, 12
_DEFECT_CODE_SHARE = 0.75
"""Of the highest error in a marked region. Codes under it are taken to lie beside the defect."""
_PROBES = 18
_PROBE_RESERVE = 0.9
"""The least threshold is this share of the probes' score, so that they are still found."""
_PLAIN_RATIO = 2.0
"""A part is plain where a probe scores this many times a good frame. No least threshold is higher."""


class Described(NamedTuple):
    sample: Sample
    codes: Floats
    peak: Callable[[Floats], float] | None
    """From the errors of its codes to the frame's raw score. None for an augmented copy."""


class MemoryTrainer(ABC):
    name: ClassVar[str]
    encoder: Exported
    usual_spread = USUAL_SPREAD

    def __init__(self, frames: Sequence[Described], seed: int) -> None:
        self._frames, self._seed = frames, seed
        self._defects: list[Floats] = []
        self._trusted = [frame for frame in frames if not frame.sample.relabelled]
        codes, parts = zip(*((frame.codes, frame.sample.part) for frame in self._trusted), strict=True)
        self._memory = FittedMemory(codes, parts, _DEPTH, seed)
        self._score_good_frames()

    @abstractmethod
    def _marked_codes(self, subject: Subject, cells: Mask) -> Floats:
        """The codes of a frame that lie on the given cells."""

    @abstractmethod
    def _probed(self, sample: Sample, rng: np.random.Generator) -> Described:
        """A good frame with one faint mark on it."""

    def _score_good_frames(self) -> None:
        self.scores = {
            frame.sample: frame.peak(self._errors(self._memory.left_out(number)))
            for number, frame in enumerate(self._trusted)
            if frame.peak
        }
        """The raw score of each good frame, had the memory not learned it."""
        self.tail = MemoryTail(list(self.scores.values()), self.usual_spread)

    def _errors(self, compared: Compared) -> Floats:
        return compared.errors + likeness_to_defects(compared.differences, self._directions())

    def _directions(self) -> Floats:
        return np.concatenate([np.empty((0, _DEPTH), np.float32), *self._defects])

    @cached_property
    def _probe_ratio(self) -> float:
        """How many times a typical good frame's score most frames get with a faint mark on them."""
        samples = list(self.scores)

        def score(number: int) -> float:
            rng = np.random.default_rng([self._seed, number])
            sample, codes, peak = self._probed(samples[number % len(samples)], rng)
            assert peak
            return peak(self._errors(self._memory.compare(codes, sample.part)))

        scores = list(in_parallel("Trying faint marks", score, range(_PROBES)))
        return float(np.quantile(scores, 1 / 3)) / self.tail.typical

    def is_plain(self) -> bool:
        return self._probe_ratio >= _PLAIN_RATIO

    def least_threshold(self) -> float:
        """Where even faint marks stand far from good parts, a lower threshold only refuses more parts."""
        return self.tail.typical * min(_PROBE_RESERVE * self._probe_ratio, _PLAIN_RATIO)

    def odd_frames(self) -> list[Sample]:
        limit = max(self.tail.stray, self.least_threshold())
        return [sample for sample, score in self.scores.items() if score > limit]

    def teach(self, subject: Subject, cells: Mask, frames_in_all: int) -> None:
        """Remember which way a real defect's codes differ from good ones, if they visibly do."""
        codes = self._marked_codes(subject, cells)
        if not len(codes):
            return
        differences, errors = self._memory.compare(codes)
        count = min(max(1, _DEFECT_CODES // frames_in_all), _DEFECT_CODES_PER_FRAME)
        worst = np.argsort(-errors)[:count]
        visible = max(_DEFECT_CODE_SHARE * errors.max(), (1 + self.tail.typical) / 2)
        chosen = differences[worst[errors[worst] >= visible]]
        self._defects.append(chosen / np.linalg.norm(chosen, axis=1, keepdims=True))

    def finish_teaching(self) -> None:
        """Good frames also resemble the taught defects a little, and the threshold must allow for that."""
        self._score_good_frames()

    def export(self) -> tuple[dict[str, Exported], dict[str, Array]]:
        insisted = [frame.codes for frame in self._frames if frame.sample.relabelled and frame.peak]
        graphs, arrays = self._memory.export(self.name, insisted, self._directions())
        return graphs | {f"{self.name}/encoder": self.encoder}, arrays
