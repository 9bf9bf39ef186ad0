"""What the page needs from the rest of the station."""

from typing import NamedTuple, Protocol

from tilewatch.records import Pixels
from tilewatch.records.parts import PartResult
from tilewatch.records.review import Label, Search
from tilewatch.records.status import Status
from tilewatch.web.live import Snapshot


class Keeping(NamedTuple):
    is_kept: bool
    label: Label | None


class Backend(Protocol):
    """Called from the server's threads. Any method may raise TilewatchError."""

    def status(self) -> Status: ...

    def live(self) -> Snapshot: ...

    def search(self, search: Search) -> list[PartResult]: ...

    def keeping(self, seq: int) -> Keeping:
        """What the recording has of a part."""

    def result(self, seq: int) -> PartResult | None: ...

    def pixels(self, seq: int) -> Pixels | None: ...

    def heat(self, seq: int) -> Pixels | None:
        """RGBA, one pixel a heatmap cell."""

    def set_label(self, seq: int, label: Label | None) -> bool:
        """False if there is no frame to label."""
