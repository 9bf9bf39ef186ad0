"""The `web` section of a station file."""

from ipaddress import ip_address

from pydantic import Field, field_validator

from tilewatch.support.settings import RelativePath, Settings


class WebSettings(Settings):
    enabled: bool = True
    host: str = "127.0.0.1"
    port: int = Field(8080, ge=1, le=65535)
    password_file: RelativePath | None = None

    @field_validator("host")
    @classmethod
    def _an_address(cls, host: str) -> str:
        return "127.0.0.1" if host.lower() == "localhost" else str(ip_address(host))

    @property
    def is_loopback(self) -> bool:
        return ip_address(self.host).is_loopback

    @property
    def url(self) -> str:
        return (
            f"http://[{self.host}]:{self.port}/" if ":" in self.host else f"http://{self.host}:{self.port}/"
        )
