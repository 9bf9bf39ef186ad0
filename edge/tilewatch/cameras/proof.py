"""Test frames, which show that a camera answers each trigger with one fresh frame, and the right one.

They also show whether its time stamps can be used, how long a frame takes, and how it numbers frames.
"""

import math
from dataclasses import dataclass

from tilewatch.cameras.source import Steps
from tilewatch.cameras.stream import Shot, Stream, follower_s, level_of
from tilewatch.errors import CameraError
from tilewatch.records import Problem

_ATTEMPTS = 3
_MOST_FOLLOWERS = 4
# A frame that is darker than this share of another was taken with the shortest exposure.
_DIMMED_SHARE = 0.7
_NOISE_DN = 2
_CLOCK_SETTLES_S = 0.05
_RECHECK_SLACK_S = 0.1

_SILENT = "The camera answers, but sends no frames. Check its cable, its packet size and its exposure time."
_BEHIND = "The camera runs a frame behind its triggers. Power it off and on, and turn off its frame buffer."
_NOT_DARKENED = "A short exposure darkened no frame."
_UNASKED = "The camera sends frames that nobody asked for. Check its trigger settings."
_UNSTAMPED = "The camera's time stamps no longer fit its clock. Power it off and on."
_NO_EVIDENCE = (
    "This camera has neither a time stamp latch nor a software trigger, so nothing ties a frame to its "
    "pulse. Use another, or set `camera.trigger` to free."
)


@dataclass(frozen=True)
class _Trial:
    shot: Shot
    ticks: int | None
    ticks_after: int | None
    """The camera's clock once the frame had come."""
    latency_s: float
    lost_before: int
    problem: Problem | None
    shape: tuple[int, ...]
    level: float

    def spans(self, ticks: int | None) -> bool:
        return bool(
            ticks and self.shot.ticks is not None and self.shot.ticks <= ticks <= (self.ticks_after or 0)
        )


class Proof:
    def __init__(self, stream: Stream, patience_s: float) -> None:
        self.shape: tuple[int, ...] | None = None
        self._stream, self._controls, self._patience_s = stream, stream.controls, patience_s
        self._had_clock = False
        self._darkens: bool | None = None
        """Whether a short exposure has ever darkened a frame. None before the first test."""

    def run(self, by_software: bool) -> Steps[None]:
        """Leaves the stream empty, and triggered as configured. Raises CameraError."""
        stream = self._stream
        if self._controls.has_software_trigger:
            if by_software or not (yield from self._recheck()):
                yield from self._try_by_software()
        elif self._controls.has_latch:
            stream.has_clock = True
            stream.latch()
            yield from stream.next_arrival(stream.now() + _CLOCK_SETTLES_S)
            stream.latch()
        else:
            raise CameraError(_NO_EVIDENCE)
        if not by_software:
            self._return_to_the_wire()
        stream.is_in_doubt, stream.has_missed_one = False, not self._controls.has_software_trigger

    def _recheck(self) -> Steps[bool]:
        """Without a clock, each missed pulse calls for a test. This one is over before the next part."""
        stream = self._stream
        if stream.has_clock or not self.shape or not self._controls.switch_trigger(by_software=True):
            return False
        trials: list[_Trial] = []
        patience_s = follower_s(stream.latency_s) + _RECHECK_SLACK_S
        try:
            failure = yield from self._attempt_without_clock(trials, patience_s)
        except CameraError:
            return False
        stream.counter.usual_gap = trials[0].lost_before
        if self._unless_excused(failure, trials, is_last=False):
            return False
        return not (yield from self._drain(max(stream.latency_s, trials[0].latency_s)))

    def _return_to_the_wire(self) -> None:
        counter = self._stream.counter
        if not (self._controls.has_software_trigger and self._controls.switch_trigger(by_software=False)):
            self._restart(by_software=False)
        elif counter.usual_gap:
            # Whether it skips an id before a software trigger's frame or after it is not known.
            counter.restart()

    def _try_by_software(self) -> Steps[None]:
        for attempts_left in reversed(range(_ATTEMPTS)):
            self._restart(by_software=True)
            trials: list[_Trial] = []
            failure = yield from self._attempt(trials, may_drop_clock=not (attempts_left or self._had_clock))
            if (yield from self._drain(max(trial.latency_s for trial in trials))):
                failure = _UNASKED
            if self._unless_excused(failure, trials, is_last=not attempts_left) is None:
                self._stream.counter.usual_gap = min(trial.lost_before for trial in trials[1:])
                self.shape, self._had_clock = trials[0].shape, self._stream.has_clock
                return
        raise CameraError(failure)

    def _attempt(self, trials: list[_Trial], may_drop_clock: bool) -> Steps[str | None]:
        """Adds to `trials`, and returns why they prove nothing."""
        stream = self._stream
        stream.has_clock, stream.is_in_doubt = self._controls.has_latch, False
        for _ in range(2):
            trials.append((yield from self._trial(self._patience_s)))
        first, second = trials
        if problem := first.problem or second.problem:
            return problem.detail
        if first.spans(second.ticks) and not second.spans(second.ticks):
            return _BEHIND
        if first.spans(first.ticks) and second.spans(second.ticks) and not stream.is_in_doubt:
            return None
        if self._had_clock or (stream.has_clock and first.ticks and not may_drop_clock):
            return _UNSTAMPED
        stream.has_clock = False
        failure = yield from self._attempt_without_clock(trials, self._patience_s)
        stream.latency_s = min(trial.latency_s for trial in trials)
        return failure

    def _attempt_without_clock(self, trials: list[_Trial], patience_s: float) -> Steps[str | None]:
        """Only the picture can tell: a short exposure must darken its own frame, and not the next."""
        with self._controls.dimmed():
            dimmed = yield from self._trial(patience_s)
        trials.append(after := (yield from self._trial(patience_s)))
        if problem := dimmed.problem or after.problem:
            return problem.detail
        if after.level < _DIMMED_SHARE * dimmed.level:
            return _BEHIND
        if dimmed.level >= _DIMMED_SHARE * after.level - _NOISE_DN:
            return _NOT_DARKENED
        self._darkens, self._stream.retest_above_dn = True, math.inf
        return None

    def _unless_excused(self, failure: str | None, trials: list[_Trial], is_last: bool) -> str | None:
        """A busy camera may have skipped the dark frame, so it gets every attempt to show one.

        Then the scene is dark or the exposure fixed, and a brighter frame calls for one more test.
        """
        if failure != _NOT_DARKENED:
            return failure
        if self._darkens is not False:
            if not is_last:
                return failure
            self._stream.retest_above_dn = (trials[-1].level + 2 * _NOISE_DN) / _DIMMED_SHARE
            self._darkens = bool(self._darkens)
        return None

    def _trial(self, patience_s: float) -> Steps[_Trial]:
        stream = self._stream
        shot = stream.shoot()
        if not (arrival := (yield from stream.next_arrival(shot.after + patience_s))):
            raise CameraError(_SILENT)
        delivery, pixels = arrival.delivery, arrival.pixels
        return _Trial(
            shot=shot,
            ticks=delivery.ticks,
            ticks_after=stream.latch() if stream.has_clock else None,
            latency_s=arrival.by - shot.after,
            lost_before=stream.counter.lost_before(delivery.frame_id),
            problem=stream.flaw_of(arrival),
            shape=delivery.shape,
            level=0 if pixels is None else level_of(pixels),
        )

    def _drain(self, latency_s: float) -> Steps[int]:
        """Returns how many frames came unasked."""
        stream = self._stream
        for count in range(_MOST_FOLLOWERS):
            if not (yield from stream.next_arrival(stream.now() + follower_s(latency_s))):
                return count
        return _MOST_FOLLOWERS

    def _restart(self, by_software: bool) -> None:
        self._controls.restart(by_software)
        self._stream.counter.restart()
