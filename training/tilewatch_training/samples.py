"""One picture of a data set, whatever layout it came from."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple


class Condition(NamedTuple):
    """The light that a frame was taken under. An axis that was not recorded is None."""

    elevation_deg: float | None = None
    azimuth_deg: float | None = None
    level: float | None = None


@dataclass(frozen=True)
class Sample:
    path: Path
    part: str
    """The physical part. Frames of one part never fall on both sides of a split."""
    defective: bool = False
    defect_type: str | None = None
    condition: Condition = Condition()
    mask: Path | None = None
    """An image whose values over 127 mark the defect."""
    boxes: tuple[tuple[int, int, int, int], ...] = ()
    """Defects as x, y, width and height in frame pixels."""
    relabelled: bool = False
    """An operator labelled this frame on the line, so it never sets the threshold."""
