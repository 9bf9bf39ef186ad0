"""Edge inspection for industrial cameras."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tilewatch.vision.inspector import Inspector

__all__ = ["Inspector"]


def __getattr__(name: str) -> object:
    # Imported on first use, so that `tilewatch --help` does not pay for OpenCV and LiteRT.
    if name == "Inspector":
        from tilewatch.vision.inspector import Inspector

        return Inspector
    raise AttributeError(name)
