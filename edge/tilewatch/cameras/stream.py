"""A live camera's frames, each with the evidence of when it was exposed and of whether it is fresh."""

import math
from collections.abc import Callable, Sized
from typing import NamedTuple

from tilewatch.cameras.clock import CameraClock
from tilewatch.cameras.frame_ids import FrameCounter
from tilewatch.cameras.freshness import Freshness
from tilewatch.cameras.source import Arrival, Controls, Steps, Wait
from tilewatch.records import Pixels, Problem, Reason
from tilewatch.records.camera import Frame

PROBE_EVERY_S = 0.25

_SOONEST_PROBE_S = 0.02
_LEVEL_STEP_PX = 16
# Without a clock, a frame may come this much sooner after its exposure than the quickest test frame did.
_JITTER_S, _JITTER_SHARE = 0.005, 0.03
# A frame that is right behind another comes within this much more than the first one took.
_BEHIND_S, _BEHIND_SHARE = 0.01, 0.25

_STALE = Problem(
    Reason.STALE_FRAME,
    "The camera repeats pixels of an earlier frame. Turn off any test pattern, or power it off and on.",
)
_GAP = Problem(Reason.AMBIGUOUS_FRAME, "The frame before this one was lost, so this one may be that again.")
_UNTESTED = Problem(Reason.AMBIGUOUS_FRAME, "The test frames were too dark, so the camera is tested again.")
_UNSTAMPED = Problem(Reason.AMBIGUOUS_FRAME, "The frame's time stamp does not fit the camera's clock.")


class Shot(NamedTuple):
    """A software trigger, which reached the camera between two moments."""

    before: float
    after: float
    ticks: int | None
    """The camera's clock just before."""


def follower_s(latency_s: float) -> float:
    """How long to wait after a frame that took so long, to know that no other is right behind it."""
    return latency_s * (1 + _BEHIND_SHARE) + _BEHIND_S


def level_of(pixels: Pixels) -> float:
    return float(pixels[::_LEVEL_STEP_PX, ::_LEVEL_STEP_PX].mean())


class Stream:
    def __init__(self, controls: Controls, now: Callable[[], float]) -> None:
        self.controls, self.now = controls, now
        self.clock, self.counter, self.freshness = CameraClock(), FrameCounter(), Freshness()
        self.has_clock = False
        self.latency_s = 0.0
        """Without a clock, the least time from an exposure to its frame's arrival."""
        self.retest_above_dn = math.inf
        """Without a clock, a frame this bright would let a test show what the last one could not."""
        self.is_in_doubt = True
        """The camera must prove itself, for the first time or again."""
        self.stepped_at = self.empty_at = -math.inf
        self.has_missed_one = False
        """The camera may have exposed a frame that we have not seen."""
        self._probe_at = now() + PROBE_EVERY_S

    def next_arrival(
        self, until: float, wake_for: Sized = (), is_idle: bool = False
    ) -> Steps[Arrival | None]:
        """None once no frame was waiting at `until`, or as soon as there is something in `wake_for`."""
        while True:
            came = yield Wait(min(until, self._probe_at), is_idle)
            if isinstance(came, Arrival):
                return came
            self.empty_at = came
            if came >= until or len(wake_for):
                return None
            self.probe()

    def probe(self) -> None:
        """Ask, if it is time to, whether the camera is still there."""
        if self.now() < self._probe_at:
            return
        if self.has_clock:
            self.latch()
        else:
            self.controls.probe()
            self._probe_at = self.now() + PROBE_EVERY_S

    def latch(self) -> int:
        before = self.now()
        self.controls.latch()
        return self._read_latch(before, self.now())

    def shoot(self) -> Shot:
        before = self.now()
        if self.has_clock:
            self.controls.latch()
        latched = self.now()
        self.controls.trigger()
        after = self.now()
        # Read after the trigger, so that the exposure does not wait for it.
        return Shot(before, after, self._read_latch(before, latched) if self.has_clock else None)

    def describe(self, arrival: Arrival) -> Frame:
        """Call this or `check` once for each frame, in order."""
        delivery = arrival.delivery
        lost, problem = self.check(arrival)
        if self.has_clock:
            earliest, latest = self.clock.moment(delivery.ticks) if delivery.ticks else (math.inf, math.inf)
            if earliest > arrival.by:
                earliest = -math.inf
                self.is_in_doubt |= not delivery.problem
                problem = problem or _UNSTAMPED
            latest = min(latest, arrival.by)
        else:
            quickest_s = max(0, self.latency_s * (1 - _JITTER_SHARE) - _JITTER_S)
            earliest, latest = arrival.after - quickest_s, arrival.by
            self.is_in_doubt |= bool(lost)
            if self._calls_for_a_test(arrival.pixels):
                self.is_in_doubt, self.retest_above_dn, problem = True, math.inf, problem or _UNTESTED
        return Frame(delivery.source, earliest, latest, self.now(), None, lost, problem, arrival.pixels)

    def check(self, arrival: Arrival) -> tuple[int, Problem | None]:
        """How many frames were lost before this one, and why it cannot be used."""
        lost, flaw = self.counter.lost_before(arrival.delivery.frame_id), self.flaw_of(arrival)
        # A camera that freezes on a frame that we never saw would give one stale frame that looks fresh.
        follows_unseen, self.has_missed_one = lost or self.has_missed_one, arrival.pixels is None
        return lost, flaw or (_GAP if follows_unseen else None)

    def flaw_of(self, arrival: Arrival) -> Problem | None:
        """What is wrong with the pixels themselves."""
        if arrival.pixels is None:
            return arrival.delivery.problem
        return None if self.freshness.is_fresh(arrival.pixels) else _STALE

    def _calls_for_a_test(self, pixels: Pixels | None) -> bool:
        return (
            self.retest_above_dn < math.inf and pixels is not None and level_of(pixels) > self.retest_above_dn
        )

    def _read_latch(self, before: float, after: float) -> int:
        ticks = self.controls.latched_ticks()
        if not self.clock.latched(before, ticks, after):
            self.stepped_at, self.is_in_doubt = self.now(), True
        self._probe_at = after + min(PROBE_EVERY_S, max(_SOONEST_PROBE_S, self.clock.known_for_s))
        return ticks
