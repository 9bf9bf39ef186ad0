"""Keeps a station's name to one station, and has the broker remember the last `seq` given under it.

Before it subscribes to its triggers, a station says on `check` who it is, and listens. One that holds the
name answers. The newcomer then stays out for good: were it to take over later, it would do so during the
other's next restart, and judge that line's parts by its own camera.
"""

import socket
import time
from enum import IntEnum
from pathlib import Path
from uuid import uuid4

from pydantic import BaseModel, Field, ValidationError

from tilewatch.errors import TilewatchError

TOPIC = "check"

_MAX_BYTES = 8192


class NameTaken(TilewatchError):
    """Another station has this one's name."""


class Standing(IntEnum):
    ASKING = 0
    """It is `tilewatch check`, and wants no name."""
    STARTING = 1
    HOLDING = 2


class Claimant(BaseModel):
    id: str
    home: str
    """Its machine and its state folder."""
    started: float = Field(allow_inf_nan=False)
    standing: Standing

    @property
    def rank(self) -> tuple[Standing, float, str]:
        """Both sides see the same order, however wrong their clocks are."""
        return self.standing, -self.started, self.id


class _Word(BaseModel):
    claimant: Claimant | None = None
    last_seq: int = Field(0, ge=0, lt=2**62)


def seq_mark(last_seq: int) -> bytes:
    """To be retained, for a station whose whole state folder comes back from a backup."""
    return b'{"last_seq":%d}' % last_seq


class Claim:
    def __init__(self, state_dir: Path, standing: Standing = Standing.STARTING) -> None:
        home = f"{socket.gethostname()}:{state_dir.resolve()}".encode(errors="replace").decode()
        self.own = Claimant(id=uuid4().hex, home=home, started=time.time(), standing=standing)
        self.last_seq = 0
        self.echoes = 0
        """How often it has heard itself, which shows that others can hear it."""

    def statement(self) -> bytes:
        return _Word(claimant=self.own).model_dump_json(exclude_defaults=True).encode()

    def hold(self) -> None:
        self.own.standing = Standing.HOLDING

    def hear(self, payload: bytes, is_retained: bool) -> bool:
        """Returns whether to answer with a statement. Raises NameTaken."""
        try:
            word = _Word.model_validate_json(payload[:_MAX_BYTES])
        except ValidationError:
            return False
        if is_retained:
            self.last_seq = word.last_seq
        if is_retained or not (other := word.claimant):
            return False
        self.echoes += other.id == self.own.id
        # `check` may run beside the very station that it is about.
        is_checked = self.own.standing is Standing.ASKING and other.home == self.own.home
        if other.rank > self.own.rank and other.standing is not Standing.ASKING and not is_checked:
            raise NameTaken(
                f"Another station has this name, at {other.home!r}. "
                "Give this one its own under `station`, or stop the other, and then restart this one."
            )
        return other.rank < self.own.rank and self.own.standing is not Standing.ASKING
