"""Does the waiting for the camera process's logic, and carries its requests and reports."""

import time
from collections import deque
from contextlib import closing
from dataclasses import replace
from typing import Any

from tilewatch.cameras.channel import Channel, Sign
from tilewatch.cameras.source import Arrival, Delivery, Source, Steps, Wait
from tilewatch.records import Problem, Reason
from tilewatch.records.camera import CameraEvent, Frame

_HEARTBEAT_S = 0.25
# Waiting for a frame holds up everything else, so it is done in slices.
_SLICE_S = 0.025
# A frame fetched this soon after the queue was seen empty counts as having arrived when it was fetched.
_PROMPT_S = 2 * _SLICE_S + 0.01

_NO_SLOT = Problem(Reason.OVERLOAD, "Frames come faster than they are used. Lower the frame rate.")


class Pump:
    def __init__(self, channel: Channel) -> None:
        self.requests: deque[Any] = deque()
        self._channel = channel
        self._slot = 0
        self._empty_at = self._beat_at = time.monotonic()

    def run(self, source: Source, steps: Steps[None]) -> None:
        """Until the supervisor hangs up (EOFError) or the source fails."""
        with closing(steps):
            wait = next(steps)
            while True:
                wait = steps.send(self._wait(source, wait))

    def report(self, event: CameraEvent) -> None:
        """A frame's pixels must be those of the last arrival."""
        if isinstance(event, Frame) and event.pixels is not None:
            self._channel.lend(event, self._slot)
        else:
            self._channel.send(event)

    def _wait(self, source: Source, wait: Wait) -> Arrival | float:
        self._beat()
        patience_s = max(0, wait.until - time.monotonic())
        if wait.is_idle and not self.requests:
            self._channel.ready(min(patience_s, _HEARTBEAT_S))
        while self._channel.ready(0):
            self.requests.append(self._channel.receive())
        looked_at, timeout_s = time.monotonic(), 0 if wait.is_idle else min(patience_s, _SLICE_S)
        if delivery := source.fetch(timeout_s):
            return self._copy_out(delivery, time.monotonic())
        self._empty_at = looked_at + timeout_s
        return self._empty_at

    def _copy_out(self, delivery: Delivery, fetched_at: float) -> Arrival:
        after = fetched_at if fetched_at - self._empty_at < _PROMPT_S else self._empty_at
        if not delivery.copy_to:
            return Arrival(delivery, after, fetched_at, None)
        if not (claimed := self._channel.claim(delivery.shape, delivery.dtype)):
            return Arrival(replace(delivery, problem=_NO_SLOT), after, fetched_at, None)
        self._slot, pixels = claimed
        delivery.copy_to(pixels)
        return Arrival(replace(delivery, copy_to=None), after, fetched_at, pixels)

    def _beat(self) -> None:
        """Show the supervisor that we are still here."""
        if time.monotonic() >= self._beat_at:
            self._channel.send(Sign.ALIVE)
            self._channel.trim()
            self._beat_at = time.monotonic() + _HEARTBEAT_S
