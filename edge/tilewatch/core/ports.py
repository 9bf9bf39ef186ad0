"""What the core is handed. No call may wait for the outside: slow work answers later, with an event."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Protocol, TypeAlias

from tilewatch.records import FrameResult, ModelId, Pixels
from tilewatch.records.camera import CameraEvent, CameraRequest
from tilewatch.records.parts import FinishedPart, PartResult
from tilewatch.records.plant import Heard, Reply, Ticket
from tilewatch.records.status import RecordingUse, Status


class Clock(Protocol):
    def now(self) -> float:
        """Monotonic seconds, for every deadline."""

    def utc(self) -> str:
        """For time stamps alone."""


class Plant(Protocol):
    """The PLC and the MES, over one protocol. It reports PlantEvents."""

    @property
    def name(self) -> str: ...

    @property
    def refused(self) -> Mapping[str, int]:
        """How many messages it has refused, by cause."""

    def answer(self, result: PartResult, deadline: float) -> Ticket | None:
        """Give the PLC its verdict, but never after the deadline. None if it cannot be sent."""

    def deliver(self, result: PartResult) -> Ticket | None:
        """Give the MES a result. Only asked of a plant that has a cursor in the journal."""

    def reply(self, reply: Reply) -> None: ...

    def announce(self, status: Status) -> None: ...


class Camera(Protocol):
    """Reports CameraEvents."""

    def request(self, request: CameraRequest) -> None: ...

    def set_up_for(self, product: str) -> int:
        """Apply a product's features. Returns the `setup` that Up has once they are in force."""


class Model(Protocol):
    @property
    def id(self) -> ModelId: ...

    @property
    def file(self) -> bytes: ...

    def misfit(self, shape: tuple[int, ...]) -> str | None:
        """Why frames of this shape cannot be inspected."""


@dataclass(frozen=True)
class Loaded:
    models: tuple[Model, ...] = ()
    """One for each exposure of a part."""
    failure: str | None = None


@dataclass(frozen=True)
class Inspected:
    result: FrameResult


class Models(Protocol):
    def load(self, product: str) -> None:
        """Answered by Loaded."""

    def inspect(self, model: Model, pixels: Pixels) -> None:
        """Answered by Inspected. One frame is asked for at a time."""

    def retire(self, model: Model) -> None:
        """Free it, once any inspection with it has ended."""

    def may_load_now(self, product: str) -> bool:
        """Whether the cause of the last failure to load may have passed."""


class ProductMemory(Protocol):
    def recall_product(self) -> str | None: ...

    def remember_product(self, name: str | None) -> None:
        """Raises TilewatchError."""


class Journal(Protocol):
    """storage.journal.Journal says what each of these does."""

    @property
    def first_seq(self) -> int: ...

    @property
    def last_seq(self) -> int: ...

    @property
    def cursors(self) -> dict[str, int]: ...

    @property
    def problem(self) -> str | None: ...

    @property
    def warning(self) -> str | None: ...

    @property
    def sent_seq(self) -> int: ...

    @property
    def lost(self) -> Sequence[range]: ...

    def count(self, seqs: range) -> int: ...

    def next_held(self, seq: int) -> int: ...

    def append(self, results: Sequence[PartResult]) -> list[PartResult]: ...

    def amend(self, results: Sequence[PartResult]) -> None: ...

    def read(self, seqs: range) -> list[PartResult]: ...

    def skip_to(self, seq: int) -> None: ...

    def tidy(self) -> None: ...


class Onlookers(Protocol):
    """The recording, the page and the event queue. None of them can change a verdict."""

    @property
    def warnings(self) -> Sequence[str | None]: ...

    @property
    def recording(self) -> RecordingUse: ...

    @property
    def events_dropped(self) -> int:
        """Those for which the queue to the core had no room."""

    def observe(self, finished: FinishedPart) -> None: ...


@dataclass(frozen=True)
class Ports:
    clock: Clock
    plants: Sequence[Plant]
    """The PLC is behind the first. The station is not ready without that one."""
    camera: Camera
    models: Models
    memory: ProductMemory
    journal: Journal
    onlookers: Onlookers


class Order(Enum):
    STOP = auto()
    RELOAD = auto()


Event: TypeAlias = CameraEvent | Heard | Inspected | Loaded | Order
