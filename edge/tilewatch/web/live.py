"""The latest results and frames, held in memory for the page."""

import math
import threading
import time
from collections import deque
from typing import NamedTuple

from tilewatch.records.parts import FinishedPart, PartResult

_TREND_PARTS = 200
_NEW_PICTURE_EVERY_S = 0.4
_FLOWING_S = 0.25


class Snapshot(NamedTuple):
    latest: PartResult | None
    trend: list[tuple[str, float | None, float]]
    """The verdict, the score and the milliseconds of the last parts."""


class Live:
    def __init__(self) -> None:
        self._trend: deque[tuple[str, float | None, float]] = deque(maxlen=_TREND_PARTS)
        self._latest: FinishedPart | None = None
        self._latest_at = self._shown_at = -math.inf
        # The one before stays, for a page that is still fetching its picture.
        self._shown: deque[FinishedPart] = deque(maxlen=2)
        self._changed = threading.Condition()

    def observe(self, finished: FinishedPart) -> None:
        overall = finished.result.overall
        with self._changed:
            self._trend.append((overall.verdict, overall.score, overall.timings_ms["total"]))
            self._latest, self._latest_at = finished, time.monotonic()
            # One page for each gap between parts, since its browser may share our cores.
            self._changed.notify()

    def snapshot(self) -> Snapshot:
        """While parts flow, this waits for the next verdict, so that the page's work falls between parts."""
        with self._changed:
            if time.monotonic() - self._latest_at < _FLOWING_S:
                self._changed.wait(2 * _FLOWING_S)
            # All pages show the same few frames, so that each is reduced only once.
            is_new = not self._shown or self._shown[-1] is not self._latest
            if self._latest and is_new and time.monotonic() - self._shown_at > _NEW_PICTURE_EVERY_S:
                self._shown.append(self._latest)
                self._shown_at = time.monotonic()
            return Snapshot(self._shown[-1].result if self._shown else None, list(self._trend))

    def find(self, seq: int) -> FinishedPart | None:
        with self._changed:
            held = [*self._shown, *filter(None, [self._latest])]
        return next((finished for finished in reversed(held) if finished.result.seq == seq), None)
