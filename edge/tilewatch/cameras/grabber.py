"""Single frames on demand, for commands that are not the daemon."""

import itertools
import queue
import time
from collections.abc import Iterator, Mapping
from typing import Self

from tilewatch.cameras.camera import Camera
from tilewatch.cameras.settings import CameraSettings
from tilewatch.errors import CameraError
from tilewatch.records import Pixels
from tilewatch.records.camera import CameraEvent, Closed, Down, Expose, Frame, TriggerMode, Up


class Grabber:
    """`with Grabber(settings) as camera: pixels = camera.grab()`. Both steps raise CameraError."""

    def __init__(self, settings: CameraSettings) -> None:
        self.name = ""
        self.has_clock = False
        self.imaging: Mapping[str, str] = {}
        self._settings = settings
        self._events: queue.SimpleQueue[CameraEvent] = queue.SimpleQueue()
        self._tickets = itertools.count()
        self._wanted = False

    def __enter__(self) -> Self:
        self._wanted = True
        self._camera = Camera(self._settings, self._take)
        first = self._events.get()
        self._wanted = False
        if not isinstance(first, Up):
            self._camera.close()
            raise CameraError(first.cause if isinstance(first, Down) else "The camera did not start.")
        self.name, self.has_clock, self.imaging = first.name, first.has_clock, first.imaging
        return self

    def __exit__(self, *_: object) -> None:
        self._camera.close()

    def grab(self, timeout_s: float = 10.0) -> Pixels:
        """A frame exposed after this call, as grey or RGB. With a hardware trigger, the next pulse's."""
        asked_at = time.monotonic()
        events = self._events_until(asked_at + timeout_s)
        self._wanted = True
        try:
            if self._settings.mode is TriggerMode.SOFTWARE:
                frame = self._expose(events, asked_at + timeout_s)
            else:
                frames = (event for event in events if isinstance(event, Frame) and event.latest >= asked_at)
                if self._settings.mode is TriggerMode.FREE and not self._settings.replay:
                    # The first to arrive was exposed before the call, perhaps under the previous light.
                    next(frames)
                frame = next(frame for frame in frames if frame.problem or frame.earliest >= asked_at)
        finally:
            self._wanted = False
        if frame.problem:
            raise CameraError(frame.problem.detail)
        assert frame.pixels is not None
        return frame.pixels.copy()

    def _expose(self, events: Iterator[CameraEvent], give_up_at: float) -> Frame:
        ticket, frame = next(self._tickets), None
        self._camera.request(Expose(ticket, give_up_at, give_up_at))
        while not (isinstance(event := next(events), Closed) and event.ticket == ticket):
            if isinstance(event, Frame) and event.ticket == ticket:
                frame = event
        if event.problem:
            raise CameraError(event.problem.detail)
        assert frame
        return frame

    def _take(self, event: CameraEvent) -> None:
        if self._wanted:
            self._events.put(event)

    def _events_until(self, give_up_at: float) -> Iterator[CameraEvent]:
        while True:
            try:
                event = self._events.get(timeout=max(0, give_up_at - time.monotonic()))
            except queue.Empty:
                raise CameraError("No frame came in time. Check the camera's trigger and cable.") from None
            if isinstance(event, Down):
                raise CameraError(event.cause)
            yield event
