"""How a station is doing."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any

from tilewatch.records.frames import ModelId


class State(StrEnum):
    STARTING = "starting"
    READY = "ready"
    FAULT = "fault"
    OFFLINE = "offline"


class Severity(StrEnum):
    ALARM = "alarm"
    WARNING = "warning"


@dataclass(frozen=True)
class Notice:
    check: str
    severity: Severity
    message: str


@dataclass(frozen=True)
class RecordingUse:
    """Labelled frames are counted apart, since the quota does not cover them."""

    frames: int = 0
    bytes: int = 0
    labelled_frames: int = 0
    labelled_bytes: int = 0
    not_kept: int = 0


@dataclass(frozen=True)
class Condition:
    """The part of the status whose every change is news."""

    state: State
    cause: str | None = None
    product: str = ""
    model: ModelId | None = None
    lighting: tuple[Notice, ...] = ()
    alarms: tuple[Notice, ...] = ()
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Status:
    condition: Condition
    station: str
    replay: bool
    first_seq: int
    last_seq: int
    sent_seq: int
    unsent: int
    lost: tuple[range, ...]
    """The latest runs of `seq` whose results the journal has lost."""
    counts: Mapping[str, int]
    recording: RecordingUse
    heartbeat: int
    time: str

    def to_record(self) -> dict[str, Any]:
        """The JSON object that goes to the plant and the page."""
        condition = self.condition
        return {
            "state": condition.state,
            "cause": condition.cause,
            "station": self.station,
            **({"replay": True} if self.replay else {}),
            "product": condition.product,
            "model": asdict(condition.model) if condition.model else None,
            "first_seq": self.first_seq,
            "last_seq": self.last_seq,
            "sent_seq": self.sent_seq,
            "lost": [[run[0], run[-1]] for run in self.lost],
            "lighting": [asdict(notice) for notice in condition.lighting],
            "alarms": [asdict(notice) for notice in condition.alarms],
            "warnings": list(condition.warnings),
            "counts": dict(self.counts),
            "recording": asdict(self.recording),
            "heartbeat": self.heartbeat,
            "time": self.time,
        }
