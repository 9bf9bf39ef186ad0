"""The `journal` and `recording` sections of a station file."""

from typing import Annotated, Literal

from pydantic import Field

from tilewatch.support.settings import ANY_CASE, Settings


class JournalSettings(Settings):
    max_results: int = Field(1_000_000, ge=10)


class RecordingSettings(Settings):
    keep: Annotated[Literal["sample", "all", "none"], ANY_CASE] = "sample"
    good_every: int = Field(50, ge=1)
    quota_gb: float = Field(10, gt=0)
    min_free_gb: float = Field(2, ge=0)
    good_share: float = Field(0.25, gt=0, lt=1)
