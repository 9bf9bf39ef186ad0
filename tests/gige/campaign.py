"""Parts through a station on the GigE camera, with lost packets, an unplug and a kill -9."""

import random
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

from rig.plant import UNDECIDED
from tilewatch.records import Reason

LOSS = 0.01

_PLC_PATIENCE_S = 3
_PAUSE_WHEN_UNDECIDED_S = 0.25
_MID_FRAME_S = 0.03


@dataclass
class Outcome:
    verdicts: dict[str, Counter] = field(default_factory=dict)
    """For each stretch of the run, how many were `right`, `wrong`, `none`, or undecided for each reason."""
    recovery_s: dict[str, float] = field(default_factory=dict)
    times_ms: dict[str, list[float]] = field(default_factory=dict)

    @property
    def wrong(self):
        return sum(counts["wrong"] for counts in self.verdicts.values())


class Campaign:
    def __init__(self, network, camera, station, plant, parts):
        """`parts` are pairs of pixels and their verdict's code. The station must be ready."""
        self._network, self._camera, self._station, self._plant = network, camera, station, plant
        self._parts, self._random = parts, random.Random(0)
        self._outcome, self._sent = Outcome(), 0

    def run(self, triggers):
        camera, network = self._camera, self._network
        self._parts_until(0.2 * triggers, "no fault")
        camera.stream.loss = LOSS
        self._parts_until(0.5 * triggers, "lost packets")
        camera.stream.loss = 0
        self._recover("lost packets")
        self._parts_until(0.65 * triggers, "no fault")

        since = len(self._plant.heard["status"])
        self._part("unplug", strike=lambda: network.set_plugged(False))
        self._parts_until(0.67 * triggers, "unplug")
        self._plant.expect("status", since=since, state="fault")
        camera.boot()  # Its power comes over the cable.
        network.set_plugged(True)
        self._recover("unplug")
        self._parts_until(0.85 * triggers, "no fault")

        self._part("kill -9", strike=self._station.kill, patience_s=0.05)
        self._station.start()
        self._recover("kill -9", has_failed=True)
        self._parts_until(triggers, "no fault")
        return self._outcome

    def _parts_until(self, count, stretch):
        while self._sent < count:
            self._part(stretch)

    def _part(self, stretch, strike=None, patience_s=_PLC_PATIENCE_S):
        pixels, code = self._random.choice(self._parts)
        self._camera.show(pixels)
        self._sent, sent_at, word = self._sent + 1, time.monotonic(), "none"
        await_verdict = self._plant.trigger(f"P{self._sent}")
        if strike:
            time.sleep(_MID_FRAME_S)
            strike()
        with suppress(TimeoutError):
            verdict = await_verdict(patience_s)
            if verdict["code"] == UNDECIDED:
                word = Reason(verdict["reason"]).word
                time.sleep(_PAUSE_WHEN_UNDECIDED_S)
            else:
                word = "right" if verdict["code"] == code else "wrong"
                self._outcome.times_ms.setdefault(stretch, []).append(1000 * (verdict["arrived"] - sent_at))
        self._outcome.verdicts.setdefault(stretch, Counter())[word] += 1

    def _recover(self, fault, has_failed=False):
        """The status comes once a second, and at once when it changes."""
        ended_at = time.monotonic()
        if has_failed:
            # A status from before the fault may still be on its way.
            self._plant.status(lambda status: status["state"] != "ready")
        self._outcome.recovery_s[fault] = self._plant.status(state="ready")["arrived"] - ended_at
