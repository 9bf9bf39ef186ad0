"""Publishes the station's state when it changes and as a heartbeat, and logs each change once."""

import logging
import time
from typing import Any

from tilewatch.daemon.systemd import Notifier
from tilewatch.plant.mqtt.link import Link
from tilewatch.plant.mqtt.messages import encode
from tilewatch.records import utc_now

log = logging.getLogger(__name__)

HEARTBEAT_S = 1.0

LAST_WILL = encode(
    {"state": "offline", "cause": "The broker has lost the station.", "model": None, "heartbeat": 0}
)

_NEWS = ("state", "cause", "product", "model", "lighting", "warnings")


class StatusBoard:
    def __init__(self, link: Link, notifier: Notifier) -> None:
        self.latest: dict[str, Any] = {"state": None, "cause": None, "lighting": [], "warnings": []}
        self._link, self._notifier = link, notifier
        self._heartbeat = 0
        self._next_beat = 0.0

    def publish_soon(self) -> None:
        self._next_beat = 0.0

    def update(self, status: dict[str, Any]) -> None:
        is_news = any(status[key] != self.latest.get(key) for key in _NEWS)
        if is_news:
            self._log(status)
        is_due = is_news or time.monotonic() >= self._next_beat
        self._heartbeat += is_due
        self.latest = status | {"heartbeat": self._heartbeat, "time": utc_now()}
        if is_due:
            self._next_beat = time.monotonic() + HEARTBEAT_S
            self._link.publish("status", encode(self.latest), retain=True)

    def _log(self, status: dict[str, Any]) -> None:
        state, cause = status["state"], status["cause"]
        if (state, cause) != (self.latest["state"], self.latest["cause"]):
            text = f"{state}: {cause}" if cause else state
            log.log(logging.ERROR if state == "fault" else logging.INFO, "%s", " ".join(text.split()))
            self._notifier.status(text)
        for warning in _warnings(status):
            if warning not in _warnings(self.latest):
                log.warning("%s", warning)
        if _warnings(self.latest) and not _warnings(status):
            log.info("All warnings have cleared")


def _warnings(status: dict[str, Any]) -> list[str]:
    return [*status["warnings"], *(notice["message"] for notice in status["lighting"])]
