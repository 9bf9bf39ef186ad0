"""A part, from its trigger to its result."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import Any

from tilewatch.records.arrays import Floats, Pixels
from tilewatch.records.frames import FrameResult
from tilewatch.records.verdicts import Verdict


@dataclass(frozen=True)
class Trigger:
    part: str | None
    """Over Modbus the id is optional. There is then an `n`."""
    n: int | None = None
    padded: str | None = field(default=None, compare=False)
    """The id with the spaces that the PLC sent around it, if any. The verdict repeats them."""


@dataclass(frozen=True)
class PartResult:
    """One verdict and one `seq`, however many exposures the part had."""

    overall: FrameResult
    """The verdict on the part, with what its worst exposure showed."""
    trigger: Trigger | None
    """None for a free-running frame."""
    station: str
    product: str
    replay: bool = False
    seq: int = 0
    """0 unless the journal has taken it."""
    verdict_in_time: bool | None = None

    @property
    def verdict(self) -> Verdict:
        return self.overall.verdict

    @property
    def part(self) -> str | None:
        return self.trigger.part if self.trigger else None

    def to_record(self) -> dict[str, Any]:
        """The JSON object that goes to the journal, the MES and the page."""
        record = self.overall.to_record() | {
            "part": self.part,
            "seq": self.seq,
            "station": self.station,
            "n": self.trigger.n if self.trigger else None,
            "product": self.product,
            "verdict_in_time": self.verdict_in_time,
        }
        return record | {"replay": True} if self.replay else record

    def to_json(self) -> str:
        return json.dumps(self.to_record())

    @classmethod
    def from_json(cls, text: str | bytes) -> PartResult:
        """Raises ValueError if the text is not a whole record."""
        try:
            record = json.loads(text)
            part, n = record["part"], record["n"]
            return cls(
                overall=FrameResult.from_record(record),
                trigger=None if part is None and n is None else Trigger(part, n),
                station=record["station"],
                product=record["product"],
                replay=record.get("replay", False),
                seq=record["seq"],
                verdict_in_time=record["verdict_in_time"],
            )
        except (KeyError, TypeError, AttributeError) as error:
            raise ValueError(f"not a result: {error!r}") from None


@dataclass(frozen=True)
class Exposure:
    """One frame of a part, with what was found in it and the model file that judged it, if any did."""

    pixels: Pixels = field(repr=False)
    result: FrameResult | None = None
    model_file: bytes | None = field(default=None, repr=False)

    @property
    def heatmap(self) -> Floats | None:
        return self.result.heatmap if self.result else None

    @property
    def model_hash(self) -> str | None:
        return self.result.model.hash if self.result and self.result.model and self.model_file else None


@dataclass(frozen=True)
class FinishedPart:
    """A part whose verdict has been sent."""

    result: PartResult
    exposures: tuple[Exposure, ...] = ()
    """Those that gave pixels, in the order taken."""

    @property
    def worst(self) -> Exposure | None:
        """The exposure to show and to keep: the one with the highest score."""
        return max(self.exposures, key=lambda e: (e.result and e.result.score) or 0, default=None)
