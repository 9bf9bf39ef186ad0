"""Keeps to the broker's Receive Maximum, which paho ignores. Some brokers hang up when it is exceeded."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

from tilewatch.records.plant import Ticket


@dataclass(frozen=True)
class Outgoing:
    ticket: Ticket
    topic: str
    payload: bytes
    retain: bool = False
    deadline: float = math.inf


class Window:
    """Messages with a deadline go first, and are dropped once it has passed."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._unanswered = 0
        self._urgent: deque[Outgoing] = deque()
        self._others: deque[Outgoing] = deque()

    def add(self, message: Outgoing) -> None:
        if message.retain:
            # Only the latest state is worth the wait.
            self._others = deque(other for other in self._others if other.topic != message.topic)
        (self._others if message.deadline == math.inf else self._urgent).append(message)

    def answered(self) -> None:
        self._unanswered -= 1

    def release(self, now: float) -> Iterator[Outgoing]:
        """Those that may be sent now."""
        while self._unanswered < self._limit and (waiting := self._urgent or self._others):
            if (message := waiting.popleft()).deadline > now:
                self._unanswered += 1
                yield message
