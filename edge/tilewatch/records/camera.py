"""What a camera is asked and what it reports. Times are on the monotonic clock, which processes share."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import TypeAlias

from tilewatch.records.arrays import Pixels
from tilewatch.records.verdicts import Problem, Reason

LATE = Problem(Reason.LATE_EXPOSURE, "The exposure did not start within `exposure_start_ms` of the trigger.")


class TriggerMode(Enum):
    """What starts an exposure."""

    SOFTWARE = auto()
    HARDWARE = auto()
    FREE = auto()


@dataclass(frozen=True)
class Expose:
    """Take a part's frame, unless its exposure cannot start by `start_by`. Closed ends the answer."""

    ticket: int
    start_by: float
    give_up_at: float


@dataclass(frozen=True)
class Watch:
    """With a hardware trigger, report Closed once every frame that arrived in this window is reported."""

    ticket: int
    opens: float
    closes: float
    give_up_at: float


CameraRequest: TypeAlias = Expose | Watch


@dataclass(frozen=True)
class Up:
    """The camera is configured, and has shown that it delivers frames."""

    name: str
    shape: tuple[int, ...] | None = None
    """Of its frames, unless they may differ."""
    has_clock: bool = False
    """Whether it stamps each exposure with a clock that can be mapped to ours."""
    imaging: Mapping[str, str] = field(default_factory=dict)
    """The features that shape its picture, such as ExposureTime, with their values."""
    setup: int = 0
    """Counts changes of its settings."""


@dataclass(frozen=True)
class Down:
    cause: str


@dataclass(frozen=True)
class Closed:
    """No more frames will come for this request. A problem spoils those that came."""

    ticket: int
    problem: Problem | None = None


@dataclass(frozen=True)
class Frame:
    """One exposure. Without pixels it has a problem."""

    source: str
    earliest: float
    latest: float
    """Bounds on the start of the exposure."""
    delivered: float
    """When it was ready for use."""
    ticket: int | None = None
    """Of the Expose that it answers."""
    lost_before: int = 0
    """Frames that the camera numbered since the previous one, but that never arrived."""
    problem: Problem | None = None
    pixels: Pixels | None = field(default=None, repr=False)
    """A read-only view on shared memory. The camera reuses that memory once no view is left."""


CameraEvent: TypeAlias = Up | Down | Closed | Frame


@dataclass(frozen=True)
class CameraId:
    serial: str
    vendor: str
    model: str
    transport: str


@dataclass(frozen=True)
class Survey:
    """What a producer sees, and the errors of the interfaces where it could not look."""

    cameras: tuple[CameraId, ...]
    problems: tuple[str, ...]


@dataclass(frozen=True)
class Link:
    """The network path from a GigE camera. Sizes are in bytes."""

    interface: str
    mtu: int
    packet_size: int
    camera_limit: int
    host_limit: int
    """The largest packet that the camera can send and the interface can take."""
    path_limit: int | None
    """The largest test packet that arrived, if any did."""
    packets_sent: int
    packets_lost: int
    frame_bytes: int
