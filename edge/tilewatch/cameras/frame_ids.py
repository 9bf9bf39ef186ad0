"""Dropped frames show only as gaps in the camera's numbering."""

_LAST_GIGE_ID = 65535


def frames_lost(previous: int | None, current: int | None) -> int:
    """How many frames lie between two ids. GigE Vision 1 wraps from 65535 to 1; some producers give no id."""
    if previous is None or current is None or previous == current == 0:
        return 0
    if current > previous:
        return current - previous - 1
    if previous > _LAST_GIGE_ID:
        return 1
    return _LAST_GIGE_ID - previous + max(current - 1, 0)


class FrameCounter:
    def __init__(self) -> None:
        self.usual_gap = 0
        """Some cameras use up an id for each software trigger."""
        self._last_id: int | None = None

    @property
    def is_counting(self) -> bool:
        """Whether a gap before the next frame would show."""
        return bool(self._last_id)

    def restart(self) -> None:
        self._last_id, self.usual_gap = None, 0

    def lost_before(self, frame_id: int | None) -> int:
        previous, self._last_id = self._last_id, frame_id
        return max(0, frames_lost(previous, frame_id) - self.usual_gap) // (1 + self.usual_gap)
