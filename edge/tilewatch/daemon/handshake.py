"""Which frame belongs to which part, and when a part's verdict is final. No input or output happens here."""

import itertools
import math
from dataclasses import dataclass, replace
from typing import TypeAlias

from tilewatch.cameras.events import Expose, Frame, Watch
from tilewatch.daemon.settings import Timing
from tilewatch.plant.mqtt.messages import Trigger
from tilewatch.records import FrameResult, Reason

MAX_PARTS_IN_HAND = 4

Problem: TypeAlias = tuple[Reason, str]

_OVERLOAD = (Reason.OVERLOAD, "Parts come faster than they can be inspected. Slow the line down.")
_FREE_RUNNING = (Reason.FREE_RUNNING, "The camera runs freely. Set `camera.trigger` to mqtt or hardware.")
_DEADLINE = (Reason.DEADLINE, "The part was not inspected in time. Lower the load, or raise `deadline_ms`.")
_LATE = (Reason.LATE_EXPOSURE, "The exposure could not start within `exposure_start_ms` of the trigger.")
_OVERTAKEN = (Reason.LATE_EXPOSURE, "The next part was triggered before this one was exposed.")
_EMPTY_WINDOW = (Reason.NO_FRAME, "No frame came in the window. Check the trigger wire and `window_ms`.")
_SEVERAL = (Reason.AMBIGUOUS_FRAME, "Several frames came in the window. Look for bounce on the trigger wire.")
_UNSURE = (Reason.AMBIGUOUS_FRAME, "The frame may be another part's. Leave more time between triggers.")
_GAP = (Reason.AMBIGUOUS_FRAME, "A frame was dropped just before this one, so this may not be the part's.")


@dataclass(eq=False)
class Part:
    ticket: int
    trigger: Trigger | None
    """None for a free-running frame."""
    started: float
    previous_started: float = -math.inf
    next_started: float = math.inf
    frame: Frame | None = None
    window_open: bool = False
    problem: Problem | None = None
    inspection: FrameResult | None = None
    model_file: bytes | None = None

    def result(self) -> FrameResult:
        """A problem overrules the inspection, whose score is kept."""
        if self.problem is None:
            assert self.inspection
            return self.inspection
        undecided = FrameResult.undecided(*self.problem)
        if self.inspection is None:
            return undecided
        return replace(
            self.inspection, verdict=undecided.verdict, reason=undecided.reason, detail=undecided.detail
        )


class Handshake:
    """Every part that is opened comes out of `finished` exactly once."""

    def __init__(self, mode: str, timing: Timing) -> None:
        self.parts: dict[int, Part] = {}
        self._mode, self._timing = mode, timing
        self._tickets = itertools.count()
        self._last_started = -math.inf

    def triggered(self, trigger: Trigger, at: float, obstacle: Problem | None) -> Expose | Watch | None:
        """Open a part. Returns what to ask of the camera."""
        for earlier in self.parts.values():
            earlier.next_started = min(earlier.next_started, at)
        part = self._open(trigger, at, _FREE_RUNNING if self._mode == "free" else obstacle)
        # Even a part that is refused passes the camera, and its frame must not be taken for the next one's.
        part.previous_started, self._last_started = self._last_started, at
        if part.problem:
            return None
        if self._mode == "hardware":
            part.window_open = True
            return Watch(part.ticket, at, at + self._timing.window_s)
        # The camera gives up first, so that the verdict can say why.
        return Expose(part.ticket, self._start_by(part), at + 0.9 * self._timing.give_up_s)

    def frame_came(self, frame: Frame, obstacle: Problem | None) -> bool:
        """Returns False for a stray frame, which belongs to no part."""
        if self._mode == "free":
            if frame.lost_before:
                self._open(None, frame.latest, (Reason.NO_FRAME, f"{frame.lost_before} frames were dropped."))
            owners = [self._open(None, frame.latest, obstacle)]
        elif self._mode == "hardware":
            owners = [part for part in self.parts.values() if self._may_be_in_window(frame, part)]
        else:
            owners = [part for part in self.parts.values() if part.ticket == frame.ticket]
        for part in owners:
            part.problem = part.problem or (_SEVERAL if part.frame else frame.problem)
            part.frame = part.frame or frame
        return bool(owners) or frame.ticket is not None

    def window_closed(self, ticket: int) -> None:
        if part := self.parts.get(ticket):
            part.window_open = False
            part.problem = part.problem or (None if part.frame else _EMPTY_WINDOW)

    def camera_lost(self, cause: str) -> None:
        for part in self.parts.values():
            if part.window_open or not part.frame:
                part.problem = part.problem or (Reason.CAMERA_LOST, cause)

    def next_to_inspect(self) -> Part | None:
        waiting = (part for part in self.parts.values() if part.frame and not part.inspection)
        return next((part for part in waiting if not (part.problem or self._doubt(part))), None)

    def finished(self, now: float) -> list[Part]:
        """Remove and return the parts whose verdict is final."""
        done = []
        for part in list(self.parts.values()):
            part.problem = part.problem or self._doubt(part)
            if not part.problem and now >= part.started + self._timing.give_up_s:
                part.problem = _DEADLINE
            if part.problem or (part.inspection and not part.window_open):
                done.append(self.parts.pop(part.ticket))
        return done

    def next_give_up(self) -> float:
        return min((part.started for part in self.parts.values()), default=math.inf) + self._timing.give_up_s

    def _open(self, trigger: Trigger | None, at: float, obstacle: Problem | None) -> Part:
        in_hand = sum(not part.problem for part in self.parts.values())
        part = Part(next(self._tickets), trigger, at)
        part.problem = obstacle or (_OVERLOAD if in_hand >= MAX_PARTS_IN_HAND else None)
        self.parts[part.ticket] = part
        return part

    def _start_by(self, part: Part) -> float:
        return part.started + self._timing.exposure_start_ms / 1000

    def _may_be_in_window(self, frame: Frame, part: Part) -> bool:
        return frame.latest >= part.started and frame.earliest <= part.started + self._timing.window_s

    def _doubt(self, part: Part) -> Problem | None:
        """Why the part's frame may show another part."""
        frame, window_s = part.frame, self._timing.window_s
        if frame is None or self._mode == "free":
            return None
        if frame.lost_before:
            return _GAP
        if self._mode == "hardware":
            opens = max(part.started, part.previous_started + window_s)
            closes = min(part.started + window_s, part.next_started)
            return None if opens <= frame.earliest and frame.latest <= closes else _UNSURE
        if frame.latest > self._start_by(part):
            return _LATE
        return _OVERTAKEN if frame.latest > part.next_started else None
