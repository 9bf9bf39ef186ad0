"""What the camera process needs from a source of frames, and how its logic waits for them.

That logic is written as generators, which yield a Wait and are sent what came. So it never blocks, and
runs on any clock.
"""

from collections.abc import Callable, Generator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import NamedTuple, Protocol, TypeAlias, TypeVar

from tilewatch.records import Pixels, Problem

T = TypeVar("T")


@dataclass(frozen=True)
class Delivery:
    """A frame that is still in its source's buffer. It is valid until the next call to that source."""

    source: str
    frame_id: int | None = None
    ticks: int | None = None
    """When it was exposed, on the camera's clock."""
    problem: Problem | None = None
    shape: tuple[int, ...] = ()
    dtype: str = "uint8"
    copy_to: Callable[[Pixels], None] | None = None


@dataclass(frozen=True)
class Arrival:
    """A delivery with its pixels copied out. Unless they are reported, they last until the next Wait."""

    delivery: Delivery
    after: float
    by: float
    """Bounds on when it reached this machine."""
    pixels: Pixels | None


class Wait(NamedTuple):
    until: float
    is_idle: bool = False
    """No frame is expected, so it is a request that should be noticed at once."""


Steps: TypeAlias = Generator[Wait, Arrival | float, T]
"""Is sent the oldest waiting frame, or else a moment at which there was none. That may be before `until`."""


class Source(Protocol):
    def fetch(self, timeout_s: float) -> Delivery | None:
        """The oldest waiting frame. None proves that no frame was waiting."""


class Controls(Protocol):
    """A live camera's registers. Each call raises if the camera is gone."""

    name: str
    imaging: dict[str, str]
    has_latch: bool
    has_software_trigger: bool

    def trigger(self) -> None:
        """Start one exposure."""

    def latch(self) -> None:
        """Have the camera note the time on its own clock."""

    def latched_ticks(self) -> int: ...

    def restart(self, by_software: bool) -> None:
        """Stop the stream and start it again, triggered by software or as configured."""

    def switch_trigger(self, by_software: bool) -> bool:
        """Change between software and the wire while the stream runs. False if the camera does not let us."""

    def dimmed(self) -> AbstractContextManager[None]:
        """Meanwhile, exposures are as short as can be, if the camera lets that be set."""

    def probe(self) -> None: ...
