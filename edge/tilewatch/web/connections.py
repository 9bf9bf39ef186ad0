"""Bounds the page's connections, so that silent ones neither shut others out nor use up file descriptors."""

import asyncio
import time
from collections import Counter
from dataclasses import dataclass

from uvicorn.protocols.http.h11_impl import H11Protocol

MAX_CONNECTIONS = 64

VISITOR = "visitor"
"""The key of a connection's Visitor in the `state` of each of its requests."""


@dataclass
class Visitor:
    address: str
    heard_at: float
    is_admitted: bool = False
    """Its last request passed the guard."""


class BoundedProtocol(H11Protocol):
    """Each connection over the limit pushes out the one that is least likely to be an operator's."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        others = [other for other in self.connections if isinstance(other, BoundedProtocol)]
        others = [other for other in others if not other.transport.is_closing()]
        super().connection_made(transport)
        self.visitor = Visitor(self.client[0] if self.client else "", time.monotonic())
        self.app_state = {VISITOR: self.visitor}
        if len(others) >= MAX_CONNECTIONS:
            crowds = Counter(other.visitor.address for other in others)

            def worth(other: BoundedProtocol) -> tuple[bool, int, float]:
                return other.visitor.is_admitted, -crowds[other.visitor.address], other.visitor.heard_at

            min(others, key=worth).transport.abort()

    def on_response_complete(self) -> None:
        self.visitor.heard_at = time.monotonic()
        super().on_response_complete()
