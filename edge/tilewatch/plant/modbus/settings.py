"""The `modbus` section of a station file."""

from ipaddress import ip_address, ip_network
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from tilewatch.support.listening import ListenAddress, host_and_port
from tilewatch.support.settings import Settings


def _as_list(value: Any) -> Any:
    return value.split(",") if isinstance(value, str) else value


def _a_network(text: str) -> str:
    try:
        return str(ip_network(text.strip()))
    except ValueError as error:
        raise ValueError(f"{error}. Give an address or a network, such as 10.0.0.5 or 10.0.0.0/24") from None


_Networks = Annotated[
    list[Annotated[str, AfterValidator(_a_network)]], Field(min_length=1), BeforeValidator(_as_list)
]


class ModbusSettings(Settings):
    host: ListenAddress = "127.0.0.1"
    port: int = Field(502, ge=1, le=65535)
    allow: _Networks | None = None
    serve_replay: bool = False

    @property
    def is_loopback(self) -> bool:
        return ip_address(self.host).is_loopback

    @property
    def address(self) -> str:
        return host_and_port(self.host, self.port)

    def allows(self, client: str) -> bool:
        return self.allow is None or any(ip_address(client) in ip_network(network) for network in self.allow)
