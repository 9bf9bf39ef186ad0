"""The `timing` and `products` sections of a station file."""

from typing import Self

from pydantic import Field, model_validator

from tilewatch.cameras.settings import Features
from tilewatch.support.settings import RelativePath, Settings

GIVE_UP_SHARE = 0.8
"""How much of the deadline a part may use. The rest is for journalling and sending `undecided`."""


class Timing(Settings):
    deadline_ms: float = Field(1000, ge=10, le=60_000)
    exposure_start_ms: float = Field(100, gt=0)
    window_ms: float | None = Field(None, gt=0)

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


class ProductSettings(Settings):
    model: RelativePath
    features: Features = ()
