"""What the inspection of one frame finds."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from typing import Any

from tilewatch.records.arrays import Floats
from tilewatch.records.verdicts import Reason, Verdict


@dataclass(frozen=True)
class Defect:
    """A box in frame pixels. `look` names the detector that found it: tile, spot, whole or outline."""

    x: int
    y: int
    width: int
    height: int
    score: float
    look: str = "tile"
    width_mm: float | None = None
    height_mm: float | None = None
    type: str | None = None


@dataclass(frozen=True)
class ModelId:
    name: str
    hash: str
    """SHA-256 of the model file, in hex."""


def utc_now() -> str:
    """The time in RFC 3339, to the millisecond."""
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


@dataclass(frozen=True)
class FrameResult:
    """What became of one frame."""

    verdict: Verdict
    reason: Reason | None
    detail: str | None = None
    """For `undecided`, a sentence with the cause."""
    score: float | None = None
    defects: tuple[Defect, ...] = ()
    lighting: dict[str, float] = field(default_factory=dict)
    """How far level, saturation, direction and focus are from the taught light. Past ±1 is outside."""
    source: str | None = None
    time: str = field(default_factory=utc_now)
    model: ModelId | None = None
    timings_ms: dict[str, float] = field(default_factory=lambda: {"inspect": 0.0})
    heatmap: Floats | None = field(default=None, repr=False, compare=False)
    """One score for each CELL_PX square of the frame, on the scale of `score`. Not part of the record."""

    @classmethod
    def undecided(cls, reason: Reason, detail: str, **fields: Any) -> FrameResult:
        return cls(Verdict.UNDECIDED, reason, detail, **fields)

    def to_record(self) -> dict[str, Any]:
        """The JSON object that goes to `--jsonl`. A PartResult fills in `part`, `seq` and `station`."""
        return {
            "verdict": self.verdict.value,
            "reason": self.reason.word if self.reason else None,
            "detail": self.detail,
            "score": self.score,
            "defects": [{k: v for k, v in asdict(d).items() if v is not None} for d in self.defects],
            "lighting": self.lighting,
            "source": self.source,
            "part": None,
            "seq": None,
            "time": self.time,
            "station": None,
            "model": asdict(self.model) if self.model else None,
            "timings_ms": self.timings_ms,
        }

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> FrameResult:
        """Reads what any version's `to_record` wrote."""
        return cls(
            verdict=Verdict(record["verdict"]),
            reason=Reason[record["reason"].upper()] if record["reason"] else None,
            detail=record["detail"],
            score=record["score"],
            defects=tuple(Defect(**defect) for defect in record["defects"]),
            lighting=record["lighting"],
            source=record["source"],
            time=record["time"],
            model=ModelId(**record["model"]) if record["model"] else None,
            timings_ms=record["timings_ms"],
        )
