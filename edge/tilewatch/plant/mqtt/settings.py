"""The `mqtt` section of a station file."""

from typing import Literal, Self

from pydantic import Field, model_validator

from tilewatch.support.settings import RelativePath, Settings


class MqttSettings(Settings):
    enabled: bool = True
    host: str = Field("127.0.0.1", min_length=1)
    port: int | None = Field(None, ge=1, le=65535)
    protocol: Literal["5", "3.1.1"] = "5"
    username: str | None = None
    password_file: RelativePath | None = None
    tls: bool | None = None
    ca_file: RelativePath | None = None
    cert_file: RelativePath | None = None
    key_file: RelativePath | None = None
    keepalive_s: int = Field(5, ge=1, le=600)
    max_result_bytes: int = Field(65536, ge=1024)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.password_file and not self.username:
            raise ValueError("`password_file` needs a `username`. Add it")
        if self.key_file and not self.cert_file:
            raise ValueError("`key_file` needs a `cert_file`. Add it")
        if self.tls is False and (self.ca_file or self.cert_file):
            raise ValueError("certificates are given, but `tls` is false. Remove one or the other")
        return self

    @property
    def uses_tls(self) -> bool:
        return bool(self.ca_file or self.cert_file or self.port == 8883) if self.tls is None else self.tls

    @property
    def address(self) -> tuple[str, int]:
        return self.host, self.port or (8883 if self.uses_tls else 1883)
