"""What the station has counted and noticed since it started."""

from collections import Counter

from tilewatch.core.alarms import Alarms
from tilewatch.core.lighting import LightingWatch
from tilewatch.core.settings import AlarmSettings
from tilewatch.records import Verdict
from tilewatch.records.camera import Frame
from tilewatch.records.parts import FinishedPart
from tilewatch.records.status import Severity

_UNDECIDED_RUN = 5


class Tally:
    def __init__(self, alarms: AlarmSettings) -> None:
        names = ("stray_frames", "dropped_frames", "camera_losses")
        self.counts = Counter(dict.fromkeys((*(verdict.value for verdict in Verdict), *names), 0))
        self.lighting = LightingWatch()
        self.alarms = Alarms(alarms)
        self._undecided_run = 0
        self._last_detail: str | None = None

    @property
    def concern(self) -> str | None:
        """What needs attention, though the station is ready for parts."""
        for notice in (*self.lighting.notices, *self.alarms.notices):
            if notice.severity is Severity.ALARM:
                return notice.message
        return self._last_detail if self._undecided_run >= _UNDECIDED_RUN else None

    def part(self, finished: FinishedPart) -> None:
        overall = finished.result.overall
        self.counts[overall.verdict.value] += 1
        self.lighting.observe(overall.lighting)
        self.alarms.observe(finished)
        self._undecided_run = self._undecided_run + 1 if overall.verdict is Verdict.UNDECIDED else 0
        if self._undecided_run == _UNDECIDED_RUN:
            self._last_detail = overall.detail

    def frame(self, frame: Frame, is_stray: bool) -> None:
        self.counts["dropped_frames"] += frame.lost_before
        self.counts["stray_frames"] += is_stray

    def camera_returned(self) -> None:
        self._undecided_run = 0

    def model_changed(self) -> None:
        self._undecided_run = 0
        self.lighting = LightingWatch()
