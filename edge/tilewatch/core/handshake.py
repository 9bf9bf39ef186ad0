"""Which frame belongs to which part, by when it was exposed, and when a part's verdict is final."""

import itertools
import math
from collections import deque
from collections.abc import Iterable

from tilewatch.core.parts import Part
from tilewatch.core.settings import Timing
from tilewatch.records import Problem, Reason
from tilewatch.records.camera import LATE, CameraRequest, Closed, Expose, Frame, TriggerMode, Watch
from tilewatch.records.parts import Trigger

MAX_PARTS_IN_PROGRESS = 4
TRIGGERS_REMEMBERED = 8
"""A client that reconnects sends again all that was unacknowledged, so a repeat need not be of the last."""

# The camera gives up first, so that the verdict can say why.
_CAMERA_SHARE = 0.9

_OVERLOAD = Problem(Reason.OVERLOAD, "Parts come faster than they can be inspected. Slow the line down.")
_FREE_RUNNING = Problem(
    Reason.FREE_RUNNING, "The camera runs freely. Set `camera.trigger` to mqtt, modbus or hardware."
)
REPEATED = Problem(
    Reason.REPEATED_TRIGGER, "This `part` and `n` were triggered before. Give each trigger a new `n`."
)
_DEADLINE = Problem(
    Reason.DEADLINE, "The part was not inspected in time. Lower the load, or raise `deadline_ms`."
)
_OVERTAKEN = Problem(Reason.LATE_EXPOSURE, "The next part was triggered before this one was exposed.")
_EMPTY_WINDOW = Problem(
    Reason.NO_FRAME,
    "No frame was exposed and delivered in the window. "
    "Check the trigger wire and `window_ms`, and that the pulse follows the message.",
)
_SEVERAL = Problem(
    Reason.AMBIGUOUS_FRAME, "Too many frames came in the window. Look for bounce on the trigger wire."
)
_EARLY = Problem(
    Reason.AMBIGUOUS_FRAME,
    "The frame may have been exposed before the message came. Pulse later, or set `pulse_lead_ms`.",
)
_UNSURE = Problem(
    Reason.AMBIGUOUS_FRAME, "The frame may be another part's. Leave more time between triggers."
)


class Handshake:
    """Every part that is opened comes out of `finished` exactly once."""

    def __init__(self, mode: TriggerMode, timing: Timing, earlier: Iterable[Trigger] = ()) -> None:
        """`earlier` are the last triggers before the station started."""
        self.parts: dict[int, Part] = {}
        self._mode = mode
        self._start_s, self._lead_s = timing.exposure_start_ms / 1000, timing.pulse_lead_ms / 1000
        self._window_s, self._give_up_s = timing.window_s, timing.give_up_s
        self._tickets = itertools.count()
        self._triggers = deque(earlier, maxlen=TRIGGERS_REMEMBERED)
        self._last_started = -math.inf
        self._last_exposed = -math.inf

    def triggered(
        self, trigger: Trigger, at: float, obstacle: Problem | None, exposures: int = 1
    ) -> CameraRequest | None:
        """Open a part. Returns what to ask of the camera."""
        if self._mode is TriggerMode.FREE:
            obstacle = _FREE_RUNNING
        elif self._is_repeat(trigger):
            obstacle = REPEATED
        self._triggers.append(trigger)
        for earlier in self.parts.values():
            earlier.next_started = min(earlier.next_started, at)
        part = self._open(trigger, at, obstacle, exposures)
        part.previous_started, self._last_started = self._last_started, at
        give_up_at = at + _CAMERA_SHARE * self._give_up_s
        if self._mode is TriggerMode.HARDWARE:
            # A part that is refused is pulsed all the same, and the camera must know that it owes a frame.
            return Watch(part.ticket, at - self._lead_s, at + self._window_s, give_up_at)
        return None if part.problem else Expose(part.ticket, at + self._start_s, give_up_at)

    def frame_came(self, frame: Frame, obstacle: Problem | None) -> bool:
        """Returns False for a stray frame, which belongs to no part."""
        if self._mode is TriggerMode.FREE:
            self._open_free(frame, obstacle)
            return True
        if self._mode is TriggerMode.HARDWARE:
            owners = [part for part in self.parts.values() if self._may_be_in_window(frame, part)]
        else:
            owners = [part for part in self.parts.values() if part.ticket == frame.ticket]
        for part in owners:
            if len(part.frames) == part.exposures:
                part.spoil(_SEVERAL)
            else:
                part.spoil(frame.problem or self._doubt(frame, part))
                part.frames.append(frame)
        self._last_exposed = frame.earliest
        return bool(owners) or frame.ticket is not None

    def closed(self, closed: Closed) -> None:
        if part := self.parts.get(closed.ticket):
            part.is_closed = True
            part.spoil(closed.problem or (_EMPTY_WINDOW if len(part.frames) < part.exposures else None))

    def camera_lost(self, cause: str) -> None:
        for part in self.parts.values():
            if not part.is_closed:
                part.spoil(Problem(Reason.CAMERA_LOST, cause))

    def next_to_inspect(self) -> Part | None:
        sound = (part for part in self.parts.values() if not part.problem)
        return next((part for part in sound if len(part.inspected) < len(part.frames)), None)

    def finished(self, now: float) -> list[Part]:
        """Remove and return the parts whose verdict is final."""
        for part in self.parts.values():
            if part.frames and part.frames[-1].latest > part.next_started - self._lead_s and part.trigger:
                part.spoil(_UNSURE if self._mode is TriggerMode.HARDWARE else _OVERTAKEN)
            if now >= part.started + self._give_up_s:
                part.spoil(_DEADLINE)
        return [self.parts.pop(part.ticket) for part in list(self.parts.values()) if part.is_final]

    def next_give_up(self) -> float:
        return min((part.started for part in self.parts.values()), default=math.inf) + self._give_up_s

    def _is_repeat(self, trigger: Trigger) -> bool:
        """Without `n`, a repeat cannot be told from a part that is shown again."""
        return trigger.n is not None and trigger in self._triggers

    def _open(self, trigger: Trigger | None, at: float, obstacle: Problem | None, exposures: int = 1) -> Part:
        in_progress = sum(not part.problem for part in self.parts.values())
        part = Part(next(self._tickets), trigger, at, exposures, obstacle)
        part.spoil(_OVERLOAD if in_progress >= MAX_PARTS_IN_PROGRESS else None)
        self.parts[part.ticket] = part
        return part

    def _open_free(self, frame: Frame, obstacle: Problem | None) -> None:
        if frame.lost_before:
            dropped = Problem(Reason.NO_FRAME, f"{frame.lost_before} frames were dropped.")
            self._open(None, frame.delivered, dropped)
        part = self._open(None, frame.delivered, obstacle or frame.problem)
        part.frames, part.is_closed = [frame], True

    def _may_be_in_window(self, frame: Frame, part: Part) -> bool:
        return frame.latest >= part.started - self._lead_s and frame.earliest <= part.started + self._window_s

    def _doubt(self, frame: Frame, part: Part) -> Problem | None:
        """Why the frame may show another part."""
        if self._mode is TriggerMode.SOFTWARE:
            return LATE if not part.frames and frame.latest > part.started + self._start_s else None
        if frame.earliest < part.started - self._lead_s:
            return _EARLY
        previous_is_owed = self._last_exposed < part.previous_started - self._lead_s
        if previous_is_owed and frame.earliest <= part.previous_started + self._window_s:
            return _UNSURE
        return _UNSURE if frame.latest > part.started + self._window_s else None
