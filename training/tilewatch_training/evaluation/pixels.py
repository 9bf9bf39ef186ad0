"""Pixel AUROC and AUPIMO, from histograms of the scores, so that no heatmap has to be kept."""

from dataclasses import dataclass

import numpy as np

from tilewatch.records import Floats, Mask

AUPIMO_FPR_RANGE = (1e-5, 1e-4)

_BINS = 2**17
_BINS_PER_UNIT = 8192
_LOWEST = -4
_CHUNK = 2**20


def _histogram(scores: Floats) -> Floats:
    """Bins are even in asinh(score): 0.0002 wide at the threshold, and wider up to a score of 80,000."""
    counts = np.zeros(_BINS)
    scores = scores.ravel()
    for start in range(0, len(scores), _CHUNK):
        position = (np.arcsinh(scores[start : start + _CHUNK]) - _LOWEST) * _BINS_PER_UNIT
        counts += np.bincount(np.clip(position, 1, _BINS - 2).astype(np.intp), minlength=_BINS)
    return counts


@dataclass(frozen=True)
class PixelFigures:
    auroc: float
    aupimo: float | None
    """The mean over defective frames. None without good frames, which set its thresholds."""
    good_frames: int
    masked_frames: int


class PixelTally:
    """Add every good frame before the first defective one.

    A frame without scores counts as wrong as can be: its good pixels take the end bin above every real
    score, and its defective pixels the one below.
    """

    def __init__(self) -> None:
        self._good_pixels, self._defect_pixels = np.zeros(_BINS), np.zeros(_BINS)
        self._good_frame_shares = np.zeros(_BINS)
        self._good_frames = 0
        self._overlaps: list[float] = []

    def add_good(self, scores: Floats | None, pixel_count: int) -> None:
        if self._overlaps:
            raise ValueError("Good frames set AUPIMO's thresholds, so they must come first.")
        counts = _in_one_bin(-1, pixel_count) if scores is None else _histogram(scores)
        self._good_pixels += counts
        self._good_frame_shares += counts / pixel_count
        self._good_frames += 1

    def add_defective(self, scores: Floats | None, truth: Mask) -> None:
        if scores is None:
            on_defect = _in_one_bin(0, np.count_nonzero(truth))
            self._good_pixels += _in_one_bin(-1, np.count_nonzero(~truth))
        else:
            on_defect = _histogram(scores[truth])
            self._good_pixels += _histogram(scores) - on_defect
        self._defect_pixels += on_defect
        self._overlaps.append(float(np.average(self._credit(), weights=on_defect)))

    def _credit(self) -> Floats:
        """For each bin, the share of AUPIMO's log range of false positives over which it is flagged."""
        false_positive_rate = np.cumsum(self._good_frame_shares[::-1])[::-1] / max(self._good_frames, 1)
        low, high = AUPIMO_FPR_RANGE
        return np.asarray(np.log(high / np.clip(false_positive_rate, low, high)) / np.log(high / low))

    def figures(self) -> PixelFigures | None:
        """None unless there are both good and defective pixels."""
        pairs = self._good_pixels.sum() * self._defect_pixels.sum()
        if not pairs:
            return None
        outranked = np.cumsum(self._good_pixels) - self._good_pixels / 2
        return PixelFigures(
            auroc=float((outranked * self._defect_pixels).sum() / pairs),
            aupimo=float(np.mean(self._overlaps)) if self._good_frames else None,
            good_frames=self._good_frames,
            masked_frames=len(self._overlaps),
        )


def _in_one_bin(index: int, count: int | np.integer) -> Floats:
    counts = np.zeros(_BINS)
    counts[index] = count
    return counts
