"""What the PLC and the MES say to a station, whatever the protocol. Times are on the monotonic clock."""

from dataclasses import dataclass
from typing import TypeAlias

from tilewatch.records.parts import Trigger

CommandId: TypeAlias = str | int

Ticket: TypeAlias = int
"""Names one verdict or result that a plant was handed."""


@dataclass(frozen=True)
class Connected:
    last_seq: int = 0
    """The highest `seq` that the plant remembers from a station of this name."""


@dataclass(frozen=True)
class Disconnected:
    cause: str


@dataclass(frozen=True)
class Triggered:
    trigger: Trigger
    received: float
    held_up_s: float = 0
    """If the connection has just stood still, for how long. The trigger may be that old."""
    product: str | None = None
    """What the PLC says that the part is, if it says so with each trigger."""
    is_repeat: bool = False
    """The plant knows that it has had this trigger before."""


@dataclass(frozen=True)
class ChangeProduct:
    id: CommandId
    product: str


@dataclass(frozen=True)
class Resend:
    id: CommandId
    from_seq: int
    to_seq: int | None


@dataclass(frozen=True)
class Acknowledged:
    """The plant has taken a verdict or a result, or has refused it."""

    ticket: Ticket
    at: float
    refusal: str | None = None
    unheard: bool = False
    """It was taken, but nobody was listening."""


PlantEvent: TypeAlias = Connected | Disconnected | Triggered | ChangeProduct | Resend | Acknowledged


@dataclass(frozen=True)
class Heard:
    """An event, and the name of the plant that it came from."""

    plant: str
    event: PlantEvent


@dataclass(frozen=True)
class Reply:
    """The station's answer to a command."""

    id: CommandId | None
    error: str | None = None
    resent: tuple[int, int] | None = None
    """The first `seq` that will come again, and how many will."""
