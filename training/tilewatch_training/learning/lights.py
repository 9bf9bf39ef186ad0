"""Learns what each lighting condition of the training frames looks like. A few odd frames widen no limit."""

import math
import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from tilewatch.records import Floats
from tilewatch.vision.light_measures import Measured
from tilewatch.vision.lighting import direction_deviation
from tilewatch.vision.spec import Range, TaughtLight
from tilewatch_training.samples import Condition, Sample

LEVEL_MARGIN = math.log(1.25)
"""It matches the brightness that augmentation teaches."""
_SHARPNESS_MARGIN = 0.25
_COLOUR_MARGIN = 0.08
_SATURATION_MARGIN = 0.03
_TAIL = 1.5
"""A limit lies past the bulk of the frames by the margin, and this many times the bulk's own reach."""
_MIN_FRAMES = 5
_SPREAD_FLOOR = 0.015
_ABSENT = 1e6
"""The tolerance for a side that the taught part does not have, or for a block that shows nothing."""
_MAD_TO_DEVIATION = 1.4826


class Lit(NamedTuple):
    measured: Measured
    blocks: Floats


def teach_lights(frames: Mapping[Sample, Lit]) -> tuple[TaughtLight, ...]:
    groups: dict[Condition, list[Lit]] = defaultdict(list)
    for sample, lit in frames.items():
        if not sample.relabelled:
            groups[sample.condition].append(lit)
    # A few frames say little about their spread, so they join the nearest condition.
    for condition in [c for c, group in groups.items() if len(group) < _MIN_FRAMES]:
        if len(groups) > 1:
            few = groups.pop(condition)
            min(groups.values(), key=lambda group: _distance(group[0].measured, few[0].measured)).extend(few)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # A column may be NaN throughout.
        return tuple(_teach(condition, group) for condition, group in groups.items())


def _distance(one: Measured, other: Measured) -> float:
    return float(np.nan_to_num(np.abs(one.signature - other.signature)).mean()) + abs(one.level - other.level)


def _distrusted(count: int) -> int:
    """How many frames at each end of a measure may be odd without moving its limit."""
    return max(1, min(count // 10, max(4, count // 50)))


def _limits(values: Sequence[float], margin: float) -> Range:
    """The bulk of the frames sets them. The few beyond it can only make them tighter."""
    ranked, odd = np.sort(values), _distrusted(len(values))
    low, middle, high = ranked[odd], np.median(ranked), ranked[-1 - odd]
    below, above = _TAIL * (middle - low), _TAIL * (high - middle)
    return (
        max(low - below - margin, ranked[0] - max(margin, below)),
        min(high + above + margin, ranked[-1] + max(margin, above)),
    )


def _teach(condition: Condition, group: list[Lit]) -> TaughtLight:
    frames = [lit.measured for lit in group]
    saturated = _limits([frame.saturation for frame in frames], 0)[1]
    most_saturated = 2 * saturated + _SATURATION_MARGIN
    sharpness = [frame.sharpness for frame in frames]
    softest = _limits(sharpness, _SHARPNESS_MARGIN)[0]
    usual, tolerance = _direction(np.array([frame.signature for frame in frames]))
    blocks, block_spreads = _middle_and_spread(np.array([lit.blocks for lit in group]))
    return TaughtLight(
        name=", ".join(
            f"{axis} {value:g}" for axis, value in condition._asdict().items() if value is not None
        ),
        level=_limits([frame.level for frame in frames], LEVEL_MARGIN),
        saturation=(-most_saturated, most_saturated),
        sharpness=(softest, 2 * np.median(sharpness) - softest),
        colour=tuple(_limits(ratios, _COLOUR_MARGIN) for ratios in np.transpose([f.colour for f in frames])),
        signature=_stored(usual),
        signature_tolerance=_stored(tolerance),
        blocks=_stored(blocks),
        block_spreads=_stored(block_spreads),
    )


def _middle_and_spread(values: Floats) -> tuple[Floats, Floats]:
    middle = np.nanmedian(values, axis=0)
    spread = _MAD_TO_DEVIATION * np.nanmedian(np.abs(values - middle), axis=0)
    spread[np.isnan(values).mean(axis=0) > 0.3] = _ABSENT
    return np.nan_to_num(middle), spread


def _direction(signatures: Floats) -> tuple[Floats, Floats]:
    """The usual signature, and the tolerance of each of its values."""
    # With no background there is no rim, and a misplaced part moves the grain too. It must stay a defect.
    margin = 1.75 if signatures.shape[1] > 1 else 2.5
    middle, spread = _middle_and_spread(signatures)
    deviations = direction_deviation(signatures, middle, spread + _SPREAD_FLOOR)
    bulk = np.sort(deviations)[-1 - _distrusted(len(deviations))]
    signatures = signatures[deviations <= max(2.0, margin * bulk)]
    usual = np.nan_to_num(np.nanmean(signatures, axis=0))
    spread = np.where(
        spread == _ABSENT, _ABSENT, np.nan_to_num(np.nanstd(signatures, axis=0)) + _SPREAD_FLOOR
    )
    return usual, spread * max(2.0, margin * direction_deviation(signatures, usual, spread).max())


def _stored(values: Floats) -> list[list[float]]:
    stored: list[list[float]] = values.astype(float).round(4).tolist()
    return stored
