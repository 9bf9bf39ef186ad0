"""The camera process's loop, which ties each frame to the request or the moment that it belongs to."""

import math
import time
from collections import deque
from dataclasses import replace

from tilewatch.cameras.channel import Channel, SharedFrame
from tilewatch.cameras.events import Expose, Frame, Watch, Watched
from tilewatch.cameras.source import Delivery, Source
from tilewatch.records import Reason

PROBE_EVERY_S = 0.25

_SLICE_S = 0.025
# A frame fetched this soon after the queue was seen empty counts as having arrived when it was fetched.
_PROMPT_S = 2 * _SLICE_S + 0.01
# A camera that sends frames unasked may have another on its way, which would pass for the one asked for.
_DISTRUST_S = 1.0


class Acquisition:
    """Runs until the supervisor hangs up (EOFError) or the source fails."""

    def __init__(self, source: Source, channel: Channel) -> None:
        self._source = source
        self._channel = channel
        self._probed_at = time.monotonic()
        self._stray_at = -math.inf

    def serve_exposures(self) -> None:
        """Software trigger: one frame for each Expose."""
        while True:
            if self._channel.ready(PROBE_EVERY_S):
                self._expose(self._channel.receive())
            self._discard_strays()
            if not self._channel.ready(0):
                self._probe()

    def stream(self) -> None:
        """Hardware trigger or free run: every frame as it comes."""
        windows: deque[Watch] = deque()
        empty_at = time.monotonic()
        arrived_at = -math.inf
        while True:
            while self._channel.ready(0):
                windows.append(self._channel.receive())
            looked_at = time.monotonic()
            wait_s = min(_SLICE_S, max(0, windows[0].closes - looked_at)) if windows else _SLICE_S
            if delivery := self._source.fetch(wait_s):
                arrived_at = time.monotonic()
                earliest = arrived_at if arrived_at - empty_at < _PROMPT_S else empty_at
                self._deliver(delivery, Frame(delivery.source, earliest, arrived_at))
            else:
                empty_at = looked_at + wait_s
                while windows and windows[0].closes <= empty_at:
                    window = windows.popleft()
                    if arrived_at < window.opens:
                        # The frame may only be slow, and must not land in the next part's window.
                        self._source.flush()
                    self._channel.send(Watched(window.ticket))
            self._probe()

    def _expose(self, request: Expose) -> None:
        self._discard_strays()
        before = time.monotonic()
        frame = Frame(self._source.name, before, before, request.ticket)
        if before - self._stray_at < _DISTRUST_S:
            detail = "The camera sends frames that nobody asked for. Check its trigger settings."
            return self._channel.send(replace(frame, problem=(Reason.AMBIGUOUS_FRAME, detail)))
        if before > request.start_by:
            return self._channel.send(frame)
        self._source.trigger()
        frame = replace(frame, latest=time.monotonic())
        while not (delivery := self._source.fetch(_SLICE_S)):
            if time.monotonic() > request.give_up_at:
                # The frame may only be slow, and must not answer the next trigger.
                self._source.flush()
                detail = "The camera sent no frame for this trigger. Check its cable and exposure time."
                return self._channel.send(replace(frame, problem=(Reason.NO_FRAME, detail)))
            self._probe()
        return self._deliver(delivery, frame)

    def _discard_strays(self) -> None:
        """Leaves the queue empty, or else the camera distrusted."""
        while delivery := self._source.fetch(0):
            self._stray_at = now = time.monotonic()
            problem = (Reason.AMBIGUOUS_FRAME, "Nobody asked for this frame.")
            self._channel.send(Frame(delivery.source, now, now, None, delivery.lost_before, problem))
            if self._channel.ready(0):
                return

    def _deliver(self, delivery: Delivery, frame: Frame) -> None:
        frame = replace(frame, source=delivery.source, lost_before=delivery.lost_before)
        if not delivery.copy_to:
            self._channel.send(replace(frame, problem=delivery.problem))
        elif claimed := self._channel.claim(delivery.shape, delivery.dtype):
            slot, pixels = claimed
            delivery.copy_to(pixels)
            frame = replace(frame, delivered=time.monotonic())
            self._channel.send(SharedFrame(frame, slot, delivery.shape, delivery.dtype))
        else:
            detail = "Frames come faster than they are used. Lower the frame rate."
            self._channel.send(replace(frame, problem=(Reason.OVERLOAD, detail)))

    def _probe(self) -> None:
        """Ask whether the camera is still there, and show the supervisor that we are."""
        if time.monotonic() - self._probed_at >= PROBE_EVERY_S:
            self._source.probe()
            self._channel.send(None)
            self._channel.trim()
            self._probed_at = time.monotonic()
