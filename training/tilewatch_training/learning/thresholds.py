"""Turns the raw scores of good frames into each detector's threshold."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
from scipy import stats

from tilewatch.records import Floats
from tilewatch.vision.spec import Scale

USUAL_SPREAD = 0.15
"""Of the logarithm of a memory's scores less their offset, on the good frames of most parts."""
_DRAWS = 400_000
_STRAY_RATE = 0.001
_BACKUP_RESERVE = (3, 2)


class Tail(ABC):
    """What the good frames say about how high a new good frame may score."""

    typical: float

    @abstractmethod
    def threshold(self, rate: float) -> float:
        """The raw score that this share of good frames is expected to exceed."""

    def scale(self, threshold: float, is_backup: bool) -> Scale:
        """A typical good frame scores 1/e with every detector, so that their scores can be compared.

        Near its threshold a backup detector may be reading only grain. So its score rises more slowly above
        it and fades faster below it, and leaves the ranking of such frames to the others.
        """
        margin = threshold - self.typical
        slower, faster = _BACKUP_RESERVE if is_backup else (1, 1)
        return Scale(threshold=threshold, unit=margin * slower, fade=margin / faster)


class MemoryTail(Tail):
    """For a memory, which scores every frame as if it had been left out.

    Its scores are in units of a typical code's error, and on that scale most parts have much the same spread.
    So the sample's own spread counts only half, which keeps the threshold steady from one draw to the next.
    """

    _OFFSET = 0.5
    _MOST_FREEDOM = 15
    """However many frames there are, the tail is heavier than a normal one."""
    _STRAY_SPREADS = 5.0

    def __init__(self, scores: Sequence[float], usual_spread: float = USUAL_SPREAD) -> None:
        logarithms = np.log(np.maximum(np.array(scores) - self._OFFSET, 0.05))
        low, self._middle, high = np.quantile(logarithms, [0.2, 0.5, 0.8])
        self._spread = ((high - low) / (2 * stats.norm.ppf(0.8)) + usual_spread) / 2
        self._freedom = min(len(scores) - 1, self._MOST_FREEDOM)
        self.typical = self._at(0)
        self.stray = self._at(self._STRAY_SPREADS)
        """A frame over this is probably not good."""

    def _at(self, spreads: float) -> float:
        return float(np.exp(self._middle + spreads * self._spread)) + self._OFFSET

    def threshold(self, rate: float) -> float:
        return self._at(stats.t.isf(rate, self._freedom))


class TileTail(Tail):
    """For the tile network, which scores the frames that it learned from too low.

    So held-out frames say where the scores lie, and all frames together how they spread. Rare specks make the
    tail, and a sample may lack them all, hence the least spread.
    """

    def __init__(self, held_out: Sequence[float], learned: Sequence[float], least_spread: float) -> None:
        unseen = np.delete(held_out, strays(np.array(held_out), least_spread))
        flattery = max(0.0, np.median(unseen) - np.median(learned)) if learned else 0
        pooled = np.append(unseen, np.array(learned) + flattery)
        self._unseen, self._mean = unseen, float(pooled.mean())
        self._spread = max(float(spread(unseen) + spread(pooled)) / 2, least_spread)
        self.typical = float(np.median(pooled))

    def threshold(self, rate: float) -> float:
        extrapolated = max(self._mean, self.typical) + reach(len(self._unseen), rate) * self._spread
        return max(extrapolated, float(np.quantile(self._unseen, 1 - rate)))


class OutlineTail(Tail):
    """Depths come in whole cells and are mostly zero, so no tail can be fitted to them."""

    _MARGIN_CELLS = 1.5
    _LEAST_SPREAD_CELLS = 0.5

    def __init__(self, held_out: Sequence[float]) -> None:
        depths = np.delete(held_out, strays(np.array(held_out), self._LEAST_SPREAD_CELLS))
        self.typical = max(1.0, float(depths.max()))

    def threshold(self, rate: float) -> float:
        return self.typical + self._MARGIN_CELLS

    def scale(self, threshold: float, is_backup: bool) -> Scale:
        return Scale(threshold=threshold, unit=1, fade=1)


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


def strays(scores: Floats, least_spread: float) -> list[int]:
    """The few scores that lie so far above the rest that their frames are probably not good."""
    order = np.argsort(scores)
    for count in range(max(1, len(scores) // 10), 0, -1):
        rest = scores[order[:-count]]
        if len(rest) >= 5:
            limit = rest.mean() + reach(len(rest), _STRAY_RATE) * max(float(spread(rest)), least_spread)
            if scores[order[-count]] > limit:
                return [int(n) for n in order[-count:]]
    return []


def what_it_proves(parts: int, rejected: int, rate: float) -> str:
    needed = int(np.ceil(np.log(0.05) / np.log1p(-rate)))
    return (
        f"The thresholds aim at {100 * rate:g}% false rejects at most, and {parts - rejected} of the {parts} "
        f"good parts that set them pass. To prove {100 * rate:g}%, {needed} further good parts must all pass "
        "`tilewatch evaluate`. Good parts say nothing about which defects are caught: evaluate on "
        "defective ones."
    )
