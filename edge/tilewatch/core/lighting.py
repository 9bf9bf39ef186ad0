"""Tells a lasting change of the light, or a slow drift, from one odd frame."""

import statistics
from collections import defaultdict, deque
from collections.abc import Mapping

from tilewatch.records.status import Notice, Severity

# An alarm starts when 5 of the last 8 frames are outside, and ends when at most one is.
_RECENT, _ALARM_AT, _CLEAR_AT = 8, 5, 1
# Drift is the median deviation of the last 25 frames, where 1 is the limit.
_DRIFT_FRAMES, _WARN_AT, _CALM_AT = 25, 0.7, 0.6

_CHANGES = {
    "level": ("The light is {}", "Check the lamp, the aperture and the exposure time."),
    "saturation": ("More of the part is saturated", "Lower the lamp's level or the exposure time."),
    "direction": ("The light's direction has changed", "Check the lamp mount."),
    "colour": ("The light's colour has changed", "Check the lamp and the camera's white balance."),
    "focus": ("The picture is less sharp", "Check the focus ring, the lens and the working distance."),
}


class LightingWatch:
    """Follows `FrameResult.lighting`, whose deviations are outside the taught light past ±1."""

    def __init__(self) -> None:
        self._history: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=_DRIFT_FRAMES))
        self._notices: dict[str, Notice] = {}

    @property
    def notices(self) -> tuple[Notice, ...]:
        """Alarms come first."""
        return tuple(sorted(self._notices.values(), key=lambda notice: notice.severity is not Severity.ALARM))

    def observe(self, deviations: Mapping[str, float]) -> None:
        for check, deviation in deviations.items():
            history = self._history[check]
            history.append(deviation)
            recent = list(history)[-_RECENT:]
            outside = [value for value in recent if abs(value) > 1]
            severity = self._notices[check].severity if check in self._notices else None
            if len(outside) >= _ALARM_AT or (severity is Severity.ALARM and len(outside) > _CLEAR_AT):
                self._raise(check, Severity.ALARM, statistics.median(outside))
                continue
            if severity is Severity.ALARM:
                # What the light did before it was mended says nothing about drift.
                history.clear()
            drift = statistics.median(history) if len(history) >= _RECENT else 0
            if abs(drift) >= (_CALM_AT if severity is Severity.WARNING else _WARN_AT):
                self._raise(check, Severity.WARNING, drift)
            else:
                self._notices.pop(check, None)

    def _raise(self, check: str, severity: Severity, deviation: float) -> None:
        change, remedy = _CHANGES[check]
        state = (
            "beyond what the model was taught" if severity is Severity.ALARM else "and is nearing the limit"
        )
        message = f"{change.format('brighter' if deviation > 0 else 'darker')}, {state}. {remedy}"
        self._notices[check] = Notice(check, severity, message)
