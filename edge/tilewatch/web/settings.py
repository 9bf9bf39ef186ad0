"""The `web` section of a station file."""

from ipaddress import ip_address

from pydantic import Field

from tilewatch.support.listening import ListenAddress, host_and_port
from tilewatch.support.settings import RelativePath, Settings


class WebSettings(Settings):
    enabled: bool = True
    host: ListenAddress = "127.0.0.1"
    port: int = Field(8080, ge=1, le=65535)
    password_file: RelativePath | None = None

    @property
    def is_loopback(self) -> bool:
        return ip_address(self.host).is_loopback

    @property
    def url(self) -> str:
        return f"http://{host_and_port(self.host, self.port)}/"
