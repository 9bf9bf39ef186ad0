"""The `camera` section of a station file."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from tilewatch.cameras.formats import FORMATS, standard_name
from tilewatch.records.camera import TriggerMode
from tilewatch.support.settings import ANY_CASE, RelativePath, Settings


def _as_steps(value: Any) -> Any:
    return [value] if isinstance(value, dict) else value


Features = Annotated[tuple[dict[str, str], ...], BeforeValidator(_as_steps)]
"""GenICam features in order. A list of mappings lets a selector be set more than once."""


class CameraSettings(Settings):
    producer: RelativePath | None = None
    replay: RelativePath | None = None
    replay_fps: float = Field(5, gt=0, le=1000)
    serial: str | None = None
    pixel_format: str | None = None
    trigger: Annotated[Literal["mqtt", "modbus", "hardware", "free"], ANY_CASE] = "mqtt"
    features: Features = ()
    stream_features: Features = ()
    open_timeout_s: float = Field(5, gt=0, le=120)

    @field_validator("pixel_format")
    @classmethod
    def _known_format(cls, name: str) -> str:
        if standard_name(name) not in FORMATS:
            raise ValueError(f"{name} is not supported. Use one of {', '.join(FORMATS)}")
        return standard_name(name)

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.producer is None) == (self.replay is None):
            raise ValueError("give either `producer` (the camera vendor's .cti file) or `replay` (a folder)")
        return self

    @property
    def mode(self) -> TriggerMode:
        """How frames really start. A folder has no trigger wire, so it plays a file for each message."""
        if self.trigger == "free":
            return TriggerMode.FREE
        return (
            TriggerMode.HARDWARE if self.trigger == "hardware" and not self.replay else TriggerMode.SOFTWARE
        )
