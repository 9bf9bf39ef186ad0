"""The `timing` and `alarms` sections of a station file, and what else the core must know of it."""

from dataclasses import dataclass
from typing import Self

from pydantic import Field, model_validator

from tilewatch.records.camera import TriggerMode
from tilewatch.support.settings import Settings

GIVE_UP_SHARE = 0.8
"""How much of the deadline a part may use. The rest is for journalling and sending `undecided`."""


class Timing(Settings):
    deadline_ms: float = Field(1000, ge=10, le=60_000)
    exposure_start_ms: float = Field(100, gt=0)
    window_ms: float | None = Field(None, gt=0)
    pulse_lead_ms: float = Field(0, ge=0, le=1000)

    @model_validator(mode="after")
    def _window_fits(self) -> Self:
        if self.window_s >= self.give_up_s:
            raise ValueError(f"`window_ms` must be under {GIVE_UP_SHARE:.0%} of `deadline_ms`. Change one")
        return self

    @property
    def deadline_s(self) -> float:
        return self.deadline_ms / 1000

    @property
    def give_up_s(self) -> float:
        return self.deadline_s * GIVE_UP_SHARE

    @property
    def window_s(self) -> float:
        return (self.window_ms or self.deadline_ms / 4) / 1000


class AlarmSettings(Settings):
    """How many parts in a row raise each alarm. 0 turns it off."""

    rejects: int = Field(5, ge=0)
    same_picture: int = Field(5, ge=0)


@dataclass(frozen=True)
class Duties:
    station: str
    default_product: str
    mode: TriggerMode
    timing: Timing
    alarms: AlarmSettings
    replay: bool = False
