"""The station file."""

import os
import re
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from tilewatch.cameras.settings import CameraSettings, Features
from tilewatch.core.settings import AlarmSettings, Duties, Timing
from tilewatch.plant.modbus.settings import ModbusSettings
from tilewatch.plant.mqtt.settings import MqttSettings
from tilewatch.storage.settings import JournalSettings, RecordingSettings
from tilewatch.support.settings import RelativePath, Settings
from tilewatch.web.settings import WebSettings


def _topic_level(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,63}", name):
        raise ValueError(
            "a station's name is part of its topics. Use up to 64 letters, digits, `_`, `-` or `.`"
        )
    return name


class ProductSettings(Settings):
    model: RelativePath
    features: Features = ()


class StationSettings(Settings):
    station: Annotated[str, AfterValidator(_topic_level)]
    model: RelativePath | None = None
    products: dict[Annotated[str, Field(min_length=1, max_length=64)], ProductSettings] = Field({})
    state_dir: RelativePath = Field(Path("state"), validate_default=True)
    camera: CameraSettings
    mqtt: MqttSettings = MqttSettings()
    modbus: ModbusSettings | None = None
    timing: Timing = Timing()
    alarms: AlarmSettings = AlarmSettings()
    threads: int | None = Field(None, ge=1, le=256)
    journal: JournalSettings = JournalSettings()
    recording: RecordingSettings = RecordingSettings()
    web: WebSettings = WebSettings()

    @field_validator("state_dir", mode="before")
    @classmethod
    def _under_systemd(cls, folder: Any) -> Any:
        """The unit may write only to its StateDirectory, which therefore replaces a relative path."""
        managed = os.environ.get("STATE_DIRECTORY")
        return managed if managed and not Path(str(folder)).is_absolute() else folder

    @model_validator(mode="after")
    def _products_are_complete(self) -> Self:
        if (self.model is None) == (not self.products):
            raise ValueError("give either `model`, or `products` with a model for each")
        # A camera keeps its settings, so what one product sets would stay in force for the next.
        set_by = {name: set().union(*self.camera_for(name).features) for name in self.catalogue}
        for name, features in set_by.items():
            if missing := set().union(*set_by.values()) - features:
                raise ValueError(
                    f"product {name} would inherit {', '.join(sorted(missing))} from whichever product ran "
                    "before it. Give it a value there, or under `camera.features`"
                )
        return self

    @model_validator(mode="after")
    def _one_interface_triggers(self) -> Self:
        trigger, modbus = self.camera.trigger, self.modbus
        if modbus and trigger == "mqtt":
            raise ValueError(
                "only one interface may trigger a station. Set `camera.trigger` to modbus or hardware, "
                "or remove `modbus`"
            )
        if not modbus and (trigger == "modbus" or not self.mqtt.enabled):
            cause = "`camera.trigger` is modbus" if trigger == "modbus" else "`mqtt.enabled` is false"
            raise ValueError(f"{cause}, but Modbus is off. Add the line `modbus: {{port: 502}}`")
        if modbus and self.camera.replay and not (modbus.is_loopback or modbus.serve_replay):
            raise ValueError(
                "a PLC could pass real parts on the verdicts for replayed files. Set `modbus.host` to "
                "127.0.0.1, or `modbus.serve_replay` to true on a test bench"
            )
        return self

    @property
    def catalogue(self) -> dict[str, ProductSettings]:
        """The products by name. `model` alone is a product called default."""
        return {"default": ProductSettings.model_construct(model=self.model)} if self.model else self.products

    @property
    def first_product(self) -> str:
        return next(iter(self.catalogue))

    @property
    def duties(self) -> Duties:
        replay = self.camera.replay is not None
        return Duties(self.station, self.first_product, self.camera.mode, self.timing, self.alarms, replay)

    def camera_for(self, product: str) -> CameraSettings:
        """The camera's settings, with a product's features after its own."""
        features = self.camera.features + self.catalogue[product].features
        return self.camera.model_copy(update={"features": features})

    @property
    def topic_root(self) -> str:
        """A station that plays files keeps off the real topics, so that it can never pass a real part."""
        return f"tilewatch-replay/{self.station}" if self.camera.replay else f"tilewatch/{self.station}"
