"""What `tilewatch check` says of each part of a station."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from tilewatch.errors import TilewatchError


@dataclass(frozen=True)
class Finding:
    subject: str
    grade: Literal["ok", "warning", "FAILED"]
    text: str


class Caveat(Exception):
    """The station would run, but something deserves a look."""


def grade(subject: str, check: Callable[[], str]) -> Finding:
    try:
        return Finding(subject, "ok", check())
    except Caveat as caveat:
        return Finding(subject, "warning", str(caveat))
    except TilewatchError as error:
        return Finding(subject, "FAILED", str(error))
