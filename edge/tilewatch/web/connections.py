"""Bounds the page's connections, so that silent ones neither shut others out nor use up file descriptors."""

import asyncio
import time

from uvicorn.protocols.http.h11_impl import H11Protocol

from tilewatch.support.listening import Visitor, least_wanted

MAX_CONNECTIONS = 64

VISITOR = "visitor"
"""The key of a connection's Visitor in the `state` of each of its requests."""


class BoundedProtocol(H11Protocol):
    """Each connection over the limit pushes out the one that is least likely to be an operator's."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        others = [other for other in self.connections if isinstance(other, BoundedProtocol)]
        others = [other for other in others if not other.transport.is_closing()]
        super().connection_made(transport)
        self.visitor = Visitor(self.client[0] if self.client else "", time.monotonic())
        self.app_state = {VISITOR: self.visitor}
        if len(others) >= MAX_CONNECTIONS:
            least_wanted({other: other.visitor for other in others}).transport.abort()

    def on_response_complete(self) -> None:
        self.visitor.heard_at = time.monotonic()
        super().on_response_complete()
