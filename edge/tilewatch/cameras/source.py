"""What the camera process needs from a source of frames."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from tilewatch.records import Pixels, Reason


@dataclass(frozen=True)
class Delivery:
    """A frame that is still in its source's buffer. It is valid until the next call to that source."""

    source: str
    lost_before: int = 0
    problem: tuple[Reason, str] | None = None
    shape: tuple[int, ...] = ()
    dtype: str = "uint8"
    copy_to: Callable[[Pixels], None] | None = None


class Source(Protocol):
    name: str

    def trigger(self) -> None:
        """Start one exposure."""

    def fetch(self, timeout_s: float) -> Delivery | None:
        """The oldest waiting frame. None proves that no frame was waiting."""

    def flush(self) -> None:
        """Discard every frame that is waiting or on its way."""

    def probe(self) -> None:
        """Raise if the source is gone."""

    def close(self) -> None: ...
