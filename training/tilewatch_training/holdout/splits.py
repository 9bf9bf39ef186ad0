"""Divides a capture matrix into rounds. No physical part is ever on both sides of a round."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

from tilewatch.errors import DataError
from tilewatch_training.samples import Sample

_FIELDS = {"azimuth": "azimuth_deg", "elevation": "elevation_deg", "level": "level"}
_MIN_FOLDS = 4
"""With fewer values on the axis, a round still trains on three quarters of the parts."""


@dataclass(frozen=True)
class Round:
    name: str
    train: tuple[Sample, ...]
    test: tuple[Sample, ...]


@dataclass(frozen=True)
class Splits:
    axis: str
    random: Round
    """Unseen parts, under the light that the model was trained on."""
    held_out: dict[float, Round]
    """For each value of the axis: unseen parts under that light, which the model was not trained on."""


def value_on(axis: str, sample: Sample) -> float:
    value: float | None = getattr(sample.condition, _FIELDS[axis])
    if value is None:
        raise DataError(f"{sample.path} has no {axis}. Fill in that column of the manifest for every frame.")
    return value


def make_splits(
    samples: Sequence[Sample], axis: str, *, learn_defects: bool = False, seed: int = 0
) -> Splits:
    """Parts that are never learned from, as defective ones usually are not, are tested in every round."""
    values = sorted({value_on(axis, sample) for sample in samples})
    if len(values) < 2:
        raise DataError(
            f"The frames have only one {axis}, so none can be left out. Capture more, or use --axis."
        )
    learnable = [s for s in samples if learn_defects or s.relabelled or not s.defective]
    fold_count = max(len(values), _MIN_FOLDS)
    folds = _deal(learnable, fold_count, random.Random(seed))
    if len({s.part for s in samples if not s.defective}) < fold_count:
        raise DataError(f"Leaving parts out needs {fold_count} good parts or more. Check the `part` column.")

    def make_round(name: str, fold: int, value: float | None) -> Round:
        train = [s for s in learnable if folds[s.part] != fold and value_on(axis, s) != value]
        trained_parts = {sample.part for sample in train}
        test = [s for s in samples if s.part not in trained_parts and value in (None, value_on(axis, s))]
        return Round(name, tuple(train), tuple(test))

    held_out = {value: make_round(f"{axis} {value:g}", fold, value) for fold, value in enumerate(values)}
    return Splits(axis, make_round("random split", 0, None), held_out)


def _deal(samples: Sequence[Sample], fold_count: int, rng: random.Random) -> dict[str, int]:
    """A fold for each part, dealt like cards so that every kind of part is spread evenly."""
    kinds = {sample.part: (sample.defective, sample.defect_type or "") for sample in samples}
    parts = sorted(kinds)
    rng.shuffle(parts)
    parts.sort(key=kinds.__getitem__)
    return {part: number % fold_count for number, part in enumerate(parts)}
