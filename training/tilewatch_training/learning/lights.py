"""Learns what each lighting condition of the training frames looks like."""

import math
import warnings
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from tilewatch.vision.light_measures import Measured
from tilewatch.vision.lighting import direction_deviation
from tilewatch.vision.spec import TaughtLight
from tilewatch_training.samples import Condition

LEVEL_MARGIN = math.log(1.25)
"""Beyond the darkest and brightest frame. It matches the brightness that augmentation teaches."""
_MIN_FRAMES = 5
_SPREAD_FLOOR = 0.015
_ABSENT = 1e6
"""The tolerance for a side that the taught part does not have."""


def teach_lights(frames: Sequence[tuple[Condition, Measured]]) -> tuple[TaughtLight, ...]:
    groups: dict[Condition, list[Measured]] = defaultdict(list)
    for condition, measured in frames:
        groups[condition].append(measured)
    # A few frames say little about their spread. Those of the line, with no condition named, are such.
    for condition in [c for c, group in groups.items() if len(group) < _MIN_FRAMES]:
        if len(groups) > 1:
            strays = groups.pop(condition)
            min(groups.values(), key=lambda group: _distance(group[0], strays[0])).extend(strays)
    return tuple(_teach(condition, group) for condition, group in groups.items())


def _distance(one: Measured, other: Measured) -> float:
    return float(np.nan_to_num(np.abs(one.signature - other.signature)).mean()) + abs(one.level - other.level)


def _teach(condition: Condition, group: list[Measured]) -> TaughtLight:
    levels, saturations, sharpness = (
        np.array([getattr(measured, name) for measured in group])
        for name in ("level", "saturation", "sharpness")
    )
    most_saturated = 2 * saturations.max() + 0.03
    blur = float(np.median(sharpness) - sharpness.min()) + max(0.25, 2.5 * sharpness.std())
    signatures = np.array([measured.signature for measured in group])
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # A side may be NaN throughout.
        usual, spread = np.nanmean(signatures, axis=0), np.nanstd(signatures, axis=0) + _SPREAD_FLOOR
    spread[np.isnan(signatures).mean(axis=0) > 0.3] = _ABSENT
    usual = np.nan_to_num(usual)
    # With no belt there is no rim, and a misplaced part moves the grain too. It must stay a defect.
    margin = 1.75 if len(usual) > 1 else 2.5
    limit = max(2.0, margin * direction_deviation(signatures, usual, spread).max())
    return TaughtLight(
        name=", ".join(
            f"{axis} {value:g}" for axis, value in condition._asdict().items() if value is not None
        ),
        level=(levels.min() - LEVEL_MARGIN, levels.max() + LEVEL_MARGIN),
        saturation=(-most_saturated, most_saturated),
        sharpness=(np.median(sharpness) - blur, np.median(sharpness) + blur),
        signature=usual.astype(float).round(4).tolist(),
        signature_tolerance=(limit * spread).astype(float).round(4).tolist(),
    )
