"""Logs each change of the station's condition once, and tells systemd."""

import logging

from tilewatch.daemon.systemd import Notifier
from tilewatch.records.status import Condition, State

log = logging.getLogger(__name__)


class StatusLog:
    def __init__(self, notifier: Notifier) -> None:
        self._notifier = notifier
        self._last = Condition(State.OFFLINE)

    def update(self, condition: Condition) -> None:
        last, self._last = self._last, condition
        if condition is last:
            return
        if (condition.state, condition.cause) != (last.state, last.cause):
            text = f"{condition.state}: {condition.cause}" if condition.cause else condition.state
            level = logging.ERROR if condition.state is State.FAULT else logging.INFO
            log.log(level, "%s", " ".join(text.split()))
            self._notifier.status(text)
        for warning in _warnings(condition):
            if warning not in _warnings(last):
                log.warning("%s", warning)
        if _warnings(last) and not _warnings(condition):
            log.info("All warnings have cleared")


def _warnings(condition: Condition) -> list[str]:
    return [*condition.warnings, *(notice.message for notice in (*condition.lighting, *condition.alarms))]
