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
