"""The one queue through which threads and signal handlers reach the loop."""

import queue
from contextlib import suppress
from enum import Enum, auto
from typing import TypeAlias

from tilewatch.cameras.events import CameraEvent, Frame
from tilewatch.daemon.inspection import Inspected
from tilewatch.daemon.products import Loaded
from tilewatch.plant.mqtt.link import LinkEvent, Message

_MAX_WAITING = 2000
_MAX_AT_ONCE = 100


class Order(Enum):
    STOP = auto()
    RELOAD = auto()


Event: TypeAlias = CameraEvent | LinkEvent | Inspected | Loaded | Order


class Events:
    def __init__(self) -> None:
        self.dropped = 0
        self._queue: queue.SimpleQueue[Event] = queue.SimpleQueue()

    def post(self, event: Event) -> None:
        """Never waits, and is safe in a signal handler. Messages and frames cannot pile up without bound."""
        if isinstance(event, Message | Frame) and self._queue.qsize() >= _MAX_WAITING:
            self.dropped += 1
        else:
            self._queue.put(event)

    def take(self, timeout_s: float) -> list[Event]:
        """Wait for one event, and return it with any that are waiting behind it."""
        events = []
        with suppress(queue.Empty):
            events.append(self._queue.get(timeout=max(0, timeout_s)))
            while len(events) < _MAX_AT_ONCE:
                events.append(self._queue.get_nowait())
        return events
