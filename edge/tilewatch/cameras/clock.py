"""Maps a camera's clock to ours, with bounds that hold however long a register takes to answer."""

import math

# Both clocks may change their rate by this share: two crystals, and NTP's usual limit on slewing ours.
_WANDER = 1e-3
# The coarsest tick that a camera's clock is expected to have.
_TICK_S = 1e-3


class CameraClock:
    """The rate is measured, since cameras differ in how they state it."""

    def __init__(self) -> None:
        self._origin: tuple[float, int, float] | None = None
        self._ticks, self._earliest, self._latest = 0, 0.0, 0.0
        self._least_s_per_tick, self._most_s_per_tick = 0.0, math.inf

    @property
    def known_for_s(self) -> float:
        """The mapping is sharp for about this long beyond the last latch."""
        return self._earliest - self._origin[2] if self._origin else 0.0

    def latched(self, before: float, ticks: int, after: float) -> bool:
        """The camera's clock read `ticks` between two of our moments. False if it has stepped or stopped."""
        if self._origin is None:
            self._begin(before, ticks, after)
            return True
        earliest, latest = self.moment(ticks)
        has_stopped = ticks == self._ticks and before > self._latest + _TICK_S
        if ticks < self._ticks or has_stopped or earliest > after + _TICK_S or latest < before - _TICK_S:
            self._begin(before, ticks, after)
            return False
        # A slow latch says less than the earlier ones still do.
        earliest, latest = max(earliest, before), min(latest, after)
        self._ticks = ticks
        self._earliest, self._latest = (earliest, latest) if earliest <= latest else (before, after)
        self._measure_rate(*self._origin)
        return True

    def moment(self, ticks: int) -> tuple[float, float]:
        """Bounds on when the camera's clock read `ticks`."""
        if not (elapsed := ticks - self._ticks):
            return self._earliest, self._latest
        ends = (
            elapsed * self._least_s_per_tick * (1 - _WANDER),
            elapsed * self._most_s_per_tick * (1 + _WANDER),
        )
        return self._earliest + min(ends), self._latest + max(ends)

    def _begin(self, before: float, ticks: int, after: float) -> None:
        self._origin = before, ticks, after
        self._earliest, self._ticks, self._latest = self._origin
        self._least_s_per_tick, self._most_s_per_tick = 0.0, math.inf

    def _measure_rate(self, before: float, ticks: int, after: float) -> None:
        if elapsed := self._ticks - ticks:
            least = max(0, self._earliest - after - _TICK_S) / elapsed
            most = (self._latest - before + _TICK_S) / elapsed
            if most - least < self._most_s_per_tick - self._least_s_per_tick:
                self._least_s_per_tick, self._most_s_per_tick = least, most
