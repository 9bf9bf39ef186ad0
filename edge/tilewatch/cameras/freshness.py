"""Finds pixels that were not freshly exposed. A sensor's noise never gives the same values twice."""

import numpy as np

from tilewatch.records import SATURATED_DN, Array, Mask, Pixels

# More than the buffers that a producer turns over, since a buffer keeps what it last held.
_FRAMES_REMEMBERED = 8
_SAMPLE_BYTES = 64
_SAMPLE_EVERY_BYTES = 1000
_BLACK_DN = 2
# Black, saturated and flat samples can repeat. So only those count in which this many values vary.
_VARYING_BYTES = 24
_REPEATS_IN_A_ROW = 3

_MIXERS = np.random.default_rng(0).integers(2**63, size=_SAMPLE_BYTES // 8, dtype=np.uint64) * 2 + 1


class Freshness:
    def __init__(self) -> None:
        self._hashes: Array = np.empty((_FRAMES_REMEMBERED, 0), np.uint64)
        self._seen = 0

    def is_fresh(self, pixels: Pixels) -> bool:
        """False if any stretch of about 4 kB is as it was in a recent frame. Takes contiguous uint8."""
        count = (pixels.size - _SAMPLE_BYTES) // _SAMPLE_EVERY_BYTES + 1
        if count < _REPEATS_IN_A_ROW:
            return True
        words = np.ndarray((count, len(_MIXERS)), np.uint64, pixels.data, 0, (_SAMPLE_EVERY_BYTES, 8))
        hashes = words @ _MIXERS
        if count != self._hashes.shape[1]:
            self._hashes, self._seen = np.zeros((_FRAMES_REMEMBERED, count), np.uint64), 0
        repeated = self._hashes[: self._seen] == hashes
        self._hashes[self._seen % _FRAMES_REMEMBERED] = hashes
        self._seen += 1
        # Most repeats are of blank areas, which this tells at little cost.
        suspects = repeated.any(axis=0) & (hashes != words[:, 0] * _MIXERS.sum())
        if not suspects.any() or np.count_nonzero(_varies(words[suspects])) < _REPEATS_IN_A_ROW:
            return True
        repeated = repeated[:, _varies(words)]
        starts = max(0, repeated.shape[1] - _REPEATS_IN_A_ROW + 1)
        runs = np.logical_and.reduce([repeated[:, n : n + starts] for n in range(_REPEATS_IN_A_ROW)])
        return not runs.any()


def _varies(words: Array) -> Mask:
    samples = np.ascontiguousarray(words).view(np.uint8)
    # Three bytes back is the same colour in RGB.
    values, before = samples[:, 3:], samples[:, :-3]
    varying = (values != before) & (values > _BLACK_DN) & (values < SATURATED_DN)
    return np.asarray(varying.sum(axis=1, dtype=np.uint8) >= _VARYING_BYTES)
