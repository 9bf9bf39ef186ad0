"""What the page needs from the rest of the station."""

from typing import Any, Protocol

from tilewatch.records import Pixels
from tilewatch.records.review import Label, Record, Search


class Backend(Protocol):
    """Called from the server's threads. Any method may raise TilewatchError."""

    def status(self) -> dict[str, Any]: ...

    def live(self) -> dict[str, Any]:
        """The `latest` record and the `trend`."""

    def search(self, search: Search) -> list[Record]: ...

    def describe(self, record: Record) -> dict[str, Any]:
        """The `record`, whether its frame is `kept`, and its `label`."""

    def record(self, seq: int) -> Record | None: ...

    def pixels(self, seq: int) -> Pixels | None: ...

    def heat(self, seq: int) -> Pixels | None:
        """RGBA, one pixel a heatmap cell."""

    def set_label(self, seq: int, label: Label | None) -> bool:
        """False if there is no frame to label."""
