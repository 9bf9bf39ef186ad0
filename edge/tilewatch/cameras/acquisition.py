"""Answers the station's requests from a live camera, in each trigger mode."""

import math
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from tilewatch.cameras.proof import Proof
from tilewatch.cameras.source import Arrival, Steps
from tilewatch.cameras.stream import PROBE_EVERY_S, Shot, Stream, follower_s
from tilewatch.errors import CameraError
from tilewatch.records import Problem, Reason
from tilewatch.records.camera import LATE, CameraEvent, Closed, Expose, Frame, TriggerMode, Up, Watch

_MISSES_IN_A_ROW = 3
_EXPOSURES_REMEMBERED = 32
# Without a clock, a frame that is this much slower than the test frames may have been held up.
_SLOW_S = 0.1
_NO_PART = -1
_REFRESH_S = 0.5
_LATENCIES_REMEMBERED = 4
# A free-running stream has stalled after this long, or after this many of its longest pauses.
_STALL_S, _STALL_PAUSES = 5.0, 3
_FIRST_FRAME_S = 60.0

_NO_FRAME = Problem(
    Reason.NO_FRAME, "The camera sent no frame for this trigger. Check its cable and exposure time."
)
_CROWDED = Problem(
    Reason.AMBIGUOUS_FRAME, "The camera sent a frame that nobody asked for. Check its trigger settings."
)
_UNCONFIRMED = Problem(
    Reason.DEADLINE, "There was no time to see whether another frame followed. Raise `deadline_ms`."
)
_STEPPED = Problem(Reason.AMBIGUOUS_FRAME, "The camera's clock stepped. If that recurs, turn off its PTP.")
_BEING_TESTED = Problem(Reason.NO_FRAME, "The camera is being tested, because frames went astray.")
_STALLED = "The camera answers, but its frames have stopped. Check its cable and its frame rate."


def acquire(
    mode: TriggerMode,
    stream: Stream,
    requests: deque[Any],
    report: Callable[[CameraEvent], None],
    patience_s: float,
) -> Steps[None]:
    """Runs until the camera fails. The caller adds to `requests`. A test frame may take `patience_s`."""
    if mode is TriggerMode.FREE:
        return _run_freely(stream, report)
    kind = _SoftwareTriggered if mode is TriggerMode.SOFTWARE else _HardwareTriggered
    return kind(stream, report, patience_s).run(requests)


class _Triggered:
    """What both kinds of trigger share: the camera proves itself first, and again after any doubt."""

    def __init__(self, stream: Stream, report: Callable[[CameraEvent], None], patience_s: float) -> None:
        self._stream, self._report = stream, report
        self._proof = Proof(stream, patience_s)
        self._misses = 0
        self._latencies_s: deque[float] = deque(maxlen=_LATENCIES_REMEMBERED)
        self._proven_at = -math.inf

    def _prove(self, requests: deque[Expose] | deque[Watch], by_software: bool) -> Steps[None]:
        """Requests wait for the proof to end, if they have the time."""
        steps = self._proof.run(by_software)
        try:
            wait = next(steps)
            while True:
                while requests and requests[0].give_up_at <= self._stream.now():
                    self._report(Closed(requests.popleft().ticket, _BEING_TESTED))
                wait = steps.send(
                    (yield wait._replace(until=min(wait.until, requests[0].give_up_at)) if requests else wait)
                )
        except StopIteration:
            pass
        finally:
            steps.close()
        if self._proven_at == -math.inf:
            controls = self._stream.controls
            self._report(Up(controls.name, self._proof.shape, self._stream.has_clock, controls.imaging))
        self._misses, self._proven_at = 0, self._stream.now()

    def _count(self, is_miss: bool) -> None:
        """With a clock, a late frame gives itself away. Without one, it could pass for the next part's."""
        self._misses = self._misses + 1 if is_miss else 0
        self._stream.is_in_doubt |= self._misses >= (_MISSES_IN_A_ROW if self._stream.has_clock else 1)


class _SoftwareTriggered(_Triggered):
    def run(self, requests: deque[Expose]) -> Steps[None]:
        stream = self._stream
        while True:
            if stream.is_in_doubt:
                yield from self._prove(requests, by_software=True)
            until = stream.now() + (0 if requests else PROBE_EVERY_S)
            if arrival := (yield from stream.next_arrival(until, requests, is_idle=True)):
                self._stray(stream.describe(arrival))
            elif requests and not stream.is_in_doubt:
                request = requests.popleft()
                self._report(Closed(request.ticket, (yield from self._expose(request))))
                if stream.has_missed_one and not stream.is_in_doubt:
                    yield from self._refresh()
            if not requests:
                stream.probe()

    def _expose(self, request: Expose) -> Steps[Problem | None]:
        stream = self._stream
        if stream.now() > request.start_by:
            return LATE
        shot = stream.shoot()
        while arrival := (yield from stream.next_arrival(request.give_up_at)):
            frame = stream.describe(arrival)
            if not self._is_earlier(arrival, frame, shot):
                break
            self._stray(frame)
            if stream.is_in_doubt:
                return _CROWDED
        else:
            self._count(is_miss=True)
            stream.has_missed_one = True
            return _NO_FRAME
        latest = frame.latest if stream.has_clock else shot.after
        self._report(replace(frame, ticket=request.ticket, earliest=shot.before, latest=latest))
        self._count(is_miss=bool(frame.problem))
        if not stream.has_clock:
            return (yield from self._confirm_alone(arrival.by - shot.after, request.give_up_at))
        stream.latch()
        return _STEPPED if stream.stepped_at >= shot.before else None

    def _refresh(self) -> Steps[None]:
        """A frame for no part, so that the next part's has one to be compared with."""
        stream = self._stream
        if arrival := (yield from stream.next_arrival(stream.shoot().after + _REFRESH_S)):
            self._report(
                replace(stream.describe(arrival), ticket=_NO_PART, pixels=None, problem=_BEING_TESTED)
            )
        stream.is_in_doubt |= stream.has_missed_one

    def _is_earlier(self, arrival: Arrival, frame: Frame, shot: Shot) -> bool:
        """Whether the frame may have been exposed before the trigger."""
        if shot.ticks is None:
            return frame.earliest < shot.before
        return bool(arrival.delivery.ticks and arrival.delivery.ticks < shot.ticks)

    def _confirm_alone(self, latency_s: float, give_up_at: float) -> Steps[Problem | None]:
        """Had the frame been a stray one, the part's own would be right behind it."""
        stream = self._stream
        self._latencies_s.append(latency_s)
        alone_at = stream.now() + follower_s(max(stream.latency_s, *self._latencies_s))
        if arrival := (yield from stream.next_arrival(min(alone_at, give_up_at))):
            self._stray(stream.describe(arrival))
            return _CROWDED
        stream.is_in_doubt |= alone_at > give_up_at or latency_s > stream.latency_s + _SLOW_S
        return _UNCONFIRMED if alone_at > give_up_at else None

    def _stray(self, frame: Frame) -> None:
        self._stream.is_in_doubt |= not self._stream.has_clock
        self._report(replace(frame, problem=_CROWDED, pixels=None))


class _HardwareTriggered(_Triggered):
    def run(self, windows: deque[Watch]) -> Steps[None]:
        """Reports every frame as it comes. It is the station that gives it to a part."""
        stream = self._stream
        exposures: deque[float] = deque(maxlen=_EXPOSURES_REMEMBERED)
        last_counted, doubted_at = None, -math.inf
        while True:
            if stream.is_in_doubt:
                # Without a clock, whatever went wrong may also have shifted the frames of other open windows.
                doubted_at = doubted_at if stream.has_clock else stream.now()
                yield from self._prove(windows, by_software=False)
            until = windows[0].closes if windows else stream.now() + PROBE_EVERY_S
            if arrival := (yield from stream.next_arrival(until, () if windows else windows)):
                self._report(frame := stream.describe(arrival))
                exposures += [] if frame.problem else [frame.earliest]
            elif windows and (window := windows[0]).closes <= stream.empty_at:
                if window is not last_counted and window.opens >= self._proven_at:
                    # If that leaves a doubt, the verdict waits for the proof, so that the next part need not.
                    self._count_window(windows, exposures)
                    last_counted = window
                    if stream.is_in_doubt:
                        continue
                self._close(
                    windows.popleft(), is_suspect=window is not last_counted and window.opens < doubted_at
                )
            stream.probe()

    def _count_window(self, windows: deque[Watch], exposures: Iterable[float]) -> None:
        next_opens = windows[1].opens if len(windows) > 1 else math.inf
        is_miss = not any(windows[0].opens <= exposed < next_opens for exposed in exposures)
        self._count(is_miss)
        self._stream.has_missed_one |= is_miss and not self._stream.counter.is_counting

    def _close(self, window: Watch, is_suspect: bool) -> None:
        stream = self._stream
        if stream.has_clock:
            stream.latch()
        problem = _STEPPED if stream.stepped_at >= window.opens else _BEING_TESTED if is_suspect else None
        self._report(Closed(window.ticket, problem))


def _run_freely(stream: Stream, report: Callable[[CameraEvent], None]) -> Steps[None]:
    """No frame is tied to a part, so each is timed by its arrival."""
    stream.controls.restart(by_software=False)
    last_at, patience_s, is_up = stream.now(), 0.0, False
    while arrival := (yield from stream.next_arrival(last_at + (patience_s or _FIRST_FRAME_S))):
        delivery, (lost, problem) = arrival.delivery, stream.check(arrival)
        if is_up:
            patience_s = max(patience_s, _STALL_S, _STALL_PAUSES * (arrival.by - last_at))
            report(
                Frame(
                    delivery.source,
                    arrival.after,
                    arrival.by,
                    stream.now(),
                    None,
                    lost,
                    problem,
                    arrival.pixels,
                )
            )
        else:
            # The first frame has no earlier one to show that it is fresh.
            report(Up(stream.controls.name, delivery.shape or None, imaging=stream.controls.imaging))
        last_at, is_up = arrival.by, True
        stream.probe()
    raise CameraError(_STALLED)
