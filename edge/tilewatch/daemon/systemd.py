"""Readiness, the watchdog and logging, as systemd expects them. Outside systemd only the log remains."""

import logging
import os
import socket
import time
from collections.abc import Callable
from contextlib import suppress

from systemd_watchdog import WatchDog

_SYSLOG_PRIORITY = {logging.DEBUG: 7, logging.INFO: 6, logging.WARNING: 4, logging.ERROR: 3}


class Notifier:
    def __init__(self) -> None:
        connection = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        connection.setblocking(False)
        self._systemd = WatchDog(connection)
        self._feed_every_s = min(1.0, self._systemd.timeout_td.total_seconds() / 4)
        self._next_feed = 0.0

    def ready(self) -> None:
        self._tell(self._systemd.ready)

    def status(self, text: str) -> None:
        self._tell(lambda: self._systemd.status(" ".join(text.split())))

    def feed_watchdog(self) -> None:
        # The library's own ping() throttles by the wall clock, and would starve us after a clock step.
        if time.monotonic() >= self._next_feed:
            self._next_feed = time.monotonic() + self._feed_every_s
            self._tell(self._systemd.notify)

    def _tell(self, notify: Callable[[], None]) -> None:
        """A systemd that is not listening must not stop inspection."""
        with suppress(OSError, UnicodeError):
            notify()


class _JournaldFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        prefix = f"<{_SYSLOG_PRIORITY.get(record.levelno, 2)}>"
        return "\n".join(prefix + line for line in super().format(record).splitlines())


def log_to_stderr() -> None:
    """journald adds the time itself, and reads each line's priority from a prefix."""
    handler = logging.StreamHandler()
    stream = os.fstat(handler.stream.fileno())
    if os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}":
        handler.setFormatter(_JournaldFormatter())
    else:
        handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)-7s %(message)s"))
    logging.basicConfig(level=logging.INFO, handlers=[handler])
    logging.raiseExceptions = False
