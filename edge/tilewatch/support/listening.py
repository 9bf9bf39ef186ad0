"""What the station's servers share: where they listen, and whom they drop when they are full."""

import socket
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from ipaddress import ip_address
from typing import Annotated, TypeVar

from pydantic import AfterValidator

T = TypeVar("T")


def _an_address(host: str) -> str:
    return "127.0.0.1" if host.lower() == "localhost" else str(ip_address(host))


ListenAddress = Annotated[str, AfterValidator(_an_address)]


def host_and_port(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def open_listener(host: str, port: int) -> socket.socket:
    """Raises OSError. Its connections send without Nagle's delay."""
    listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@dataclass(eq=False)
class Visitor:
    """One connection."""

    address: str
    heard_at: float
    is_admitted: bool = False
    """Its last request was one that the server serves."""


def least_wanted(connections: Mapping[T, Visitor]) -> T:
    """One that was not admitted, else one from the most crowded address, else the longest silent."""
    crowds = Counter(visitor.address for visitor in connections.values())

    def worth(connection: T) -> tuple[bool, int, float]:
        visitor = connections[connection]
        return visitor.is_admitted, -crowds[visitor.address], visitor.heard_at

    return min(connections, key=worth)
