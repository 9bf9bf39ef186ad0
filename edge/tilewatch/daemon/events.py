"""The one queue through which threads and signal handlers reach the core."""

import queue
from contextlib import suppress

from tilewatch.core.ports import Event
from tilewatch.records.camera import Frame
from tilewatch.records.plant import ChangeProduct, Heard, Resend, Triggered

_MAX_WAITING = 2000
_MAX_AT_ONCE = 100


class Events:
    def __init__(self) -> None:
        self.dropped = 0
        self._queue: queue.SimpleQueue[Event] = queue.SimpleQueue()

    def post(self, event: Event) -> None:
        """Never waits, and is safe in a signal handler. Messages and frames cannot pile up without bound."""
        content = event.event if isinstance(event, Heard) else event
        if self._queue.qsize() < _MAX_WAITING or not isinstance(
            content, Triggered | ChangeProduct | Resend | Frame
        ):
            self._queue.put(event)
        else:
            self.dropped += 1

    def take(self, timeout_s: float) -> list[Event]:
        """Wait for one event, and return it with any that are waiting behind it."""
        events = []
        with suppress(queue.Empty):
            events.append(self._queue.get(timeout=max(0, timeout_s)))
            while len(events) < _MAX_AT_ONCE:
                events.append(self._queue.get_nowait())
        return events
