"""Tells which incoming messages cannot be trusted: too many, or held up on the way."""

import math
from collections.abc import Callable

MAX_PER_SECOND = 200
MAX_BURST = 500

_PROBE_EVERY_S = 0.15
_STALL_S = 0.4
# What piled up during a stall arrives within this time of its end.
_BACKLOG_S = 0.2


class Allowance:
    """So many a second in the long run, and a burst at once."""

    def __init__(self, now: Callable[[], float], per_second: float, burst: int) -> None:
        self._now, self._each_s, self._burst_s = now, 1 / per_second, burst / per_second
        self._paid_until = -math.inf

    def take(self) -> bool:
        """Take one if there is any left."""
        if self._paid_until - self._now() > self._burst_s:
            return False
        self.wait_s()
        return True

    def wait_s(self) -> float:
        """Take one in any case. Returns how long to wait for it."""
        now = self._now()
        self._paid_until = max(self._paid_until, now) + self._each_s
        return max(0, self._paid_until - self._burst_s - now)


def message_allowance(now: Callable[[], float]) -> Allowance:
    """For triggers and commands, which cost the core far more than they cost to send."""
    return Allowance(now, MAX_PER_SECOND, MAX_BURST)


class StallDetector:
    """A message has no time stamp. It may be old if the broker, or this process, has just stood still."""

    def __init__(self, now: Callable[[], float], is_probed: bool = False) -> None:
        """`is_probed` if a broker lies between, which may have stood still while this process did."""
        self._now, self._is_probed = now, is_probed
        self.turned_at = self._now()
        self._unanswered_since = math.inf
        self._suspect_until = self._answered_at = -math.inf
        self._stall_s = 0.0
        self._probed_at: float | None = None
        self._has_backlog = False
        """A broker may move a little and stand still again. Only a probe that returns promptly ends this."""

    def turned(self) -> None:
        """The network loop has come round."""
        self.held_up_s()
        self.turned_at = self._now()

    def wants_probe(self) -> bool:
        """A stall shows only while the broker owes us an answer."""
        is_quiet = self._unanswered_since == math.inf and self._now() - self._answered_at > _PROBE_EVERY_S
        return self._probed_at is None and (is_quiet or self._has_backlog)

    def probed(self) -> None:
        self._probed_at = self._now()
        self.asked()

    def probe_returned(self) -> None:
        self.answered()
        if self._probed_at is not None and self._now() - self._probed_at <= _STALL_S:
            self._has_backlog = False
        self._probed_at = None

    def asked(self) -> None:
        self._unanswered_since = min(self._unanswered_since, self._now())

    def answered(self) -> None:
        self.held_up_s()
        self._unanswered_since, self._answered_at = math.inf, self._now()

    def connected(self) -> None:
        """A clean session starts with no backlog."""
        self.turned_at = self._now()
        self._unanswered_since, self._suspect_until = math.inf, -math.inf
        self._probed_at, self._has_backlog = None, False

    def held_up_s(self) -> float:
        """The length of a stall that is going on or has just ended, else 0."""
        now = self._now()
        if self._has_backlog:
            self._suspect_until = now + _BACKLOG_S
        if now >= self._suspect_until:
            self._stall_s = 0.0
        if (waited_s := now - min(self.turned_at, self._unanswered_since)) > _STALL_S:
            self._suspect_until, self._stall_s = now + _BACKLOG_S, max(self._stall_s, waited_s)
            self._has_backlog = self._is_probed
        return self._stall_s
