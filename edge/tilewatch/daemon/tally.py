"""What the daemon has counted and noticed since it started."""

import logging
import math
import time
from collections import Counter

from tilewatch.cameras.events import Frame
from tilewatch.daemon.lighting import LightingWatch
from tilewatch.records import Verdict
from tilewatch.records.review import Record

log = logging.getLogger(__name__)

_LOG_REFUSALS_EVERY_S = 10.0
_UNDECIDED_RUN = 5


class Tally:
    def __init__(self) -> None:
        names = ("malformed", "stray_frames", "dropped_frames", "camera_losses")
        self.counts = Counter(dict.fromkeys((*(verdict.value for verdict in Verdict), *names), 0))
        self.lighting = LightingWatch()
        self._undecided_run, self._last_detail = 0, None
        self._refusal_logged_at = -math.inf

    @property
    def concern(self) -> str | None:
        """Why parts are not being decided, though the station is ready for them."""
        alarms = [notice["message"] for notice in self.lighting.notices if notice["severity"] == "alarm"]
        if alarms:
            return alarms[0]
        return self._last_detail if self._undecided_run >= _UNDECIDED_RUN else None

    def part(self, record: Record) -> None:
        self.counts[record["verdict"]] += 1
        self.lighting.observe(record["lighting"])
        self._undecided_run = self._undecided_run + 1 if record["verdict"] == Verdict.UNDECIDED else 0
        if self._undecided_run == _UNDECIDED_RUN:
            self._last_detail = record["detail"]

    def forget_undecided(self) -> None:
        """Their cause has been removed."""
        self._undecided_run = 0

    def frame(self, frame: Frame, is_stray: bool) -> None:
        self.counts["dropped_frames"] += frame.lost_before
        self.counts["stray_frames"] += is_stray

    def malformed(self, topic: str, cause: Exception) -> None:
        self.counts["malformed"] += 1
        if time.monotonic() - self._refusal_logged_at > _LOG_REFUSALS_EVERY_S:
            self._refusal_logged_at = time.monotonic()
            log.warning("Refused a %s: %r (%d so far)", topic, str(cause), self.counts["malformed"])
