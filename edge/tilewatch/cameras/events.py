"""What a camera is asked and what it reports. Times are `time.monotonic()`, which processes share."""

import time
from dataclasses import dataclass, field
from typing import TypeAlias

from tilewatch.cameras.settings import CameraSettings
from tilewatch.errors import TilewatchError
from tilewatch.records import Pixels, Reason


class CameraError(TilewatchError):
    """The camera cannot be used."""


@dataclass(frozen=True)
class Expose:
    """Take one frame, unless its exposure cannot start by `start_by`. Answered by one Frame."""

    ticket: int
    start_by: float
    give_up_at: float


@dataclass(frozen=True)
class Watch:
    """With a hardware trigger, report Watched once every frame of this window has been reported."""

    ticket: int
    opens: float
    closes: float


@dataclass(frozen=True)
class Up:
    """The camera is configured and acquiring."""

    name: str
    settings: CameraSettings


@dataclass(frozen=True)
class Down:
    cause: str


@dataclass(frozen=True)
class Watched:
    ticket: int


@dataclass(frozen=True)
class Frame:
    """One exposure, with either its pixels or the reason why there are none."""

    source: str
    earliest: float
    latest: float
    """Bounds on the start of the exposure if it was asked for, else on the frame's arrival."""
    ticket: int | None = None
    lost_before: int = 0
    """Frames that the camera numbered since the previous one, but that never arrived."""
    problem: tuple[Reason, str] | None = None
    delivered: float = field(default_factory=time.monotonic)
    """When it was ready for use."""
    pixels: Pixels | None = field(default=None, repr=False)
    """A read-only view on shared memory. The camera reuses that memory once no view is left."""


CameraEvent: TypeAlias = Up | Down | Watched | Frame
