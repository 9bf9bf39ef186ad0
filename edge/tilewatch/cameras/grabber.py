"""Single frames on demand, for commands that are not the daemon."""

import itertools
import queue
import time
from typing import Self

from tilewatch.cameras.camera import Camera
from tilewatch.cameras.events import CameraError, CameraEvent, Down, Expose, Frame, Up
from tilewatch.cameras.settings import CameraSettings
from tilewatch.records import Pixels


class Grabber:
    """`with Grabber(settings) as camera: pixels = camera.grab()`. Both steps raise CameraError."""

    def __init__(self, settings: CameraSettings) -> None:
        self.name = ""
        self._settings = settings
        self._events: queue.SimpleQueue[CameraEvent] = queue.SimpleQueue()
        self._tickets = itertools.count()
        self._wanted = False

    def __enter__(self) -> Self:
        self._camera = Camera(self._settings, self._take)
        first = self._events.get()
        if not isinstance(first, Up):
            self._camera.close()
            raise CameraError(first.cause if isinstance(first, Down) else "The camera did not start.")
        self.name = first.name
        return self

    def __exit__(self, *_: object) -> None:
        self._camera.close()

    def grab(self, timeout_s: float = 10.0) -> Pixels:
        """A frame exposed after this call, as grey or RGB. With a hardware trigger, the next pulse's."""
        asked_at = time.monotonic()
        give_up_at = asked_at + timeout_s
        self._wanted = True
        try:
            ticket = next(self._tickets) if self._settings.mode == "mqtt" else None
            if ticket is not None:
                self._camera.request(Expose(ticket, give_up_at, give_up_at))
            if self._settings.mode == "free" and not self._settings.replay:
                # The first to arrive was exposed before the call, perhaps under the previous light.
                self._next_frame(None, asked_at, give_up_at)
            frame = self._next_frame(ticket, asked_at, give_up_at)
        finally:
            self._wanted = False
        if frame.pixels is None:
            raise CameraError(frame.problem[1] if frame.problem else "The camera was busy. Try again.")
        return frame.pixels.copy()

    def _take(self, event: CameraEvent) -> None:
        if self._wanted or not self.name:
            self._events.put(event)

    def _next_frame(self, ticket: int | None, after: float, give_up_at: float) -> Frame:
        while True:
            try:
                event = self._events.get(timeout=max(0, give_up_at - time.monotonic()))
            except queue.Empty:
                raise CameraError("No frame came in time. Check the camera's trigger and cable.") from None
            if isinstance(event, Down):
                raise CameraError(event.cause)
            if isinstance(event, Frame) and event.ticket == ticket and event.latest >= after:
                return event
