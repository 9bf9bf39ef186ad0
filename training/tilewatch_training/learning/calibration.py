"""Shares the false rejects among the detectors, and lets known defects lower their thresholds."""

from collections import defaultdict
from collections.abc import Sequence

from tilewatch.errors import DataError
from tilewatch.vision.model_file import Model
from tilewatch.vision.spec import Scale
from tilewatch_training.learning.examples import examine, marked_cells
from tilewatch_training.learning.memory_training import MemoryTrainer
from tilewatch_training.learning.thresholds import OutlineTail, Tail, TileTail, what_it_proves
from tilewatch_training.learning.views import ViewSize
from tilewatch_training.learning.whole_training import WholeTrainer
from tilewatch_training.samples import Sample

_TILE_SHARE = 0.23
_WHOLE_SHARE: dict[ViewSize, float] = {"small": 0.35, "large": 0.75}
"""Of what the tile detector leaves, when there is a spot detector to take the rest."""
_LEAST_TILE_STEPS: dict[ViewSize, int] = {"small": 4, "large": 10}
"""A rough part gets the large view. There the tile detector's tail is longer, and less is asked of it."""
_DEFECT_MARGIN = 0.1
"""A lowered threshold lies this share of the way from the known defect's score to a typical good frame's."""
_MOST_RATE_FOR_DEFECTS = 0.12
"""No detector's threshold is lowered past where it would refuse this share of good frames."""


def peaks_of(label: str, model: Model, samples: Sequence[Sample]) -> dict[Sample, dict[str, float]]:
    """Each frame's raw scores with the detectors that have no memory."""
    return {
        sample: {name: evidence.peak for name, evidence in subject.evidence.items()}
        for sample, subject in examine(label, model, samples)
    }


def least_tile_spread(model: Model, size: ViewSize) -> float:
    step = model.graphs["tile"].output.scale * model.arrays["tile/channel_weights"][0]
    return float(_LEAST_TILE_STEPS[size] * step)


class Calibration:
    def __init__(
        self,
        model: Model,
        held_out: Sequence[Sample],
        learned: Sequence[Sample],
        whole: WholeTrainer,
        rate: float,
    ) -> None:
        unseen = peaks_of("Setting the thresholds", model, held_out)
        if len(unseen) < 3:
            raise DataError("Too few good frames show one whole part to set a threshold. Capture more.")
        self._rate, self._size = rate, whole.size
        self._good_scores: dict[str, dict[Sample, float]] = defaultdict(dict)
        """For each detector, those of the frames that it had not learned."""
        for sample, peaks in unseen.items():
            for name, peak in peaks.items():
                self._good_scores[name][sample] = peak
        seen = [peaks["tile"] for peaks in peaks_of("Scoring the training frames", model, learned).values()]
        tile = TileTail(list(self._good_scores["tile"].values()), seen, least_tile_spread(model, whole.size))
        self._tails: dict[str, Tail] = {"tile": tile}
        if "outline" in self._good_scores:
            self._tails["outline"] = OutlineTail(list(self._good_scores["outline"].values()))
        self.thresholds = {name: tail.threshold(rate * _TILE_SHARE) for name, tail in self._tails.items()}
        self.memories: list[MemoryTrainer] = []
        self.add(whole)

    def add(self, memory: MemoryTrainer) -> None:
        self.memories.append(memory)
        self.set_memories()

    def set_memories(self) -> None:
        """Set the thresholds of the detectors with a memory, from their scores as they now are."""
        whole_share = _WHOLE_SHARE[self._size] if len(self.memories) > 1 else 1
        for memory, share in zip(self.memories, (whole_share, 1 - whole_share), strict=False):
            threshold = memory.tail.threshold(self._rate * (1 - _TILE_SHARE) * share)
            self.thresholds[memory.name] = max(threshold, memory.least_threshold())
            self._tails[memory.name], self._good_scores[memory.name] = memory.tail, memory.scores

    @property
    def scales(self) -> dict[str, Scale]:
        backups = {"tile", "whole"} if "spot" in self._tails and self._size == "small" else {"tile", "spot"}
        return {
            name: self._tails[name].scale(limit, name in backups) for name, limit in self.thresholds.items()
        }

    @property
    def proof(self) -> str:
        parts = {sample.part for scores in self._good_scores.values() for sample in scores}
        failed = {
            sample.part
            for name, scores in self._good_scores.items()
            for sample, score in scores.items()
            if score > self.thresholds[name]
        }
        return what_it_proves(len(parts), len(failed), self._rate)

    def lower_for(self, model: Model, defective: Sequence[Sample]) -> None:
        """For each marked defect that would pass, lower the threshold that is nearest to catching it."""
        lowest = {
            name: tail.threshold(max(self._rate, _MOST_RATE_FOR_DEFECTS))
            for name, tail in self._tails.items()
        }
        for sample, subject in examine("Checking the known defects", model, defective, every_detector=True):
            cells = marked_cells(sample, subject.pixels.shape)
            if cells is None or any(e.peak > self.thresholds[name] for name, e in subject.evidence.items()):
                continue
            wanted = {}
            for name, evidence in subject.evidence.items():
                typical = self._tails[name].typical
                on_defect = float(evidence.raw[cells & (evidence.mask > 0)].max(initial=typical))
                if (threshold := on_defect - _DEFECT_MARGIN * (on_defect - typical)) >= lowest[name]:
                    wanted[(threshold - typical) / (self.thresholds[name] - typical)] = name, threshold
            if wanted:
                name, self.thresholds[name] = wanted[max(wanted)]
