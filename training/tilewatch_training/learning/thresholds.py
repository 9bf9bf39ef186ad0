"""Sets each look's threshold from the raw scores of held-out good frames."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.stats import beta

from tilewatch.records import Floats
from tilewatch.vision.spec import Look, Scale

_OUTLINE_CELLS = 1.5
"""The outline is known to a cell, and that is its margin."""
_RESERVE = {"whole": 1, "tile": 3}
"""Near its threshold the tile look may be reading only grain or a speck. So its score rises this much more
slowly above it and fades this much faster below, and leaves the ranking of such frames to the other look."""
_SHARE_OF_RATE = {"whole": 0.3, "tile": 0.7}
"""The faintest defects are the tile look's, so it may use most of the false rejects."""
_LEAST_MARGIN = {"whole": 0.14, "tile": 0.0}
"""Room for a speck of dust against the edge, which a few clean frames do not show."""
_LEAST_SPREAD = {"whole": 1, "tile": 4}
"""In steps of the look's resolution. The tile look's tail comes from rare specks, which a dozen frames
may all lack. Their scores then huddle together, and a threshold from them would reject one part in ten."""
_DRAWS = 400_000
_STRAY_RATE = 0.001


def spread(scores: Floats) -> Floats:
    """Gini's mean difference along the last axis. One high score sways it less than it does a variance."""
    count = scores.shape[-1]
    return np.asarray(np.sort(scores) @ (2 * np.arange(count) - count + 1.0) * 2 / (count * (count - 1)))


def reach(count: int, rate: float) -> float:
    """How many spreads above the mean of `count` frames a new frame lands with the given probability.

    A frame's score is the maximum over its cells, so its tail is taken to be Gumbel's. The answer allows
    for how little the frames say about the mean and the spread: it grows as they get fewer.
    """
    samples = np.random.default_rng(0).gumbel(size=(max(2000, _DRAWS // count), count))
    means, deviations = samples.mean(axis=1), spread(samples)
    low, high = 0.0, 1e4
    while high - low > 1e-3:
        middle = (low + high) / 2
        exceeded = -np.expm1(-np.exp(-(means + middle * deviations))).mean()
        low, high = (middle, high) if exceeded > rate else (low, middle)
    return high


def strays(scores: Floats, resolution: float) -> list[int]:
    """The few scores that lie so far above the rest that their frames are probably not good."""
    order = np.argsort(scores)
    for count in range(max(1, len(scores) // 10), 0, -1):
        rest = scores[order[:-count]]
        if len(rest) >= 5:
            limit = rest.mean() + reach(len(rest), _STRAY_RATE) * max(float(spread(rest)), resolution)
            if scores[order[-count]] > limit:
                return [int(n) for n in order[-count:]]
    return []


def set_scales(
    peaks: Mapping[Look, Sequence[float]], resolutions: Mapping[Look, float], rate: float
) -> dict[Look, Scale]:
    """Strays are left out, so that one bad frame cannot blind a look."""
    scales: dict[Look, Scale] = {}
    for look, values in peaks.items():
        scores = np.array(values)
        scores = np.delete(scores, strays(scores, resolutions[look]))
        if look == "outline":
            # Depths come in whole cells and are mostly zero, so no tail can be fitted to them.
            threshold = max(1, scores.max()) + _OUTLINE_CELLS
            scales[look] = Scale(threshold=threshold, unit=1, fade=1)
            continue
        own_rate = rate * _SHARE_OF_RATE[look]
        deviation = max(float(spread(scores)), _LEAST_SPREAD[look] * resolutions[look])
        threshold = max(
            scores.mean() + reach(len(scores), own_rate) * deviation, np.quantile(scores, 1 - own_rate)
        )
        typical = np.median(scores)
        margin = max(threshold - typical, _LEAST_MARGIN[look])
        scales[look] = Scale(
            threshold=typical + margin, unit=margin * _RESERVE[look], fade=margin / _RESERVE[look]
        )
    return scales


def what_it_proves(parts: int, rejected: int, rate: float) -> str:
    bound = beta.ppf(0.95, rejected + 1, parts - rejected) if rejected < parts else 1.0
    text = (
        f"The threshold aims at {100 * rate:g}% false rejects. {parts - rejected} of {parts} held-out "
        f"good parts pass it, which shows a rate under {bound:.1%} with 95% confidence."
    )
    if bound > rate:
        needed = int(np.ceil(np.log(0.05) / np.log1p(-rate)))
        text += (
            f" The rest is extrapolated: to prove {100 * rate:g}%, {needed} further good parts must all pass "
            "`tilewatch evaluate`."
        )
    return text + " Good parts say nothing about which defects are caught: evaluate on defective ones."
