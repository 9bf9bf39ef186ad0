"""Serves the page from a thread. Whatever goes wrong here, inspection carries on."""

import asyncio
import logging
import os
import socket
import threading

import uvicorn
from starlette.types import ASGIApp

from tilewatch.errors import ConfigError
from tilewatch.support.listening import open_listener
from tilewatch.support.passwords import read_password
from tilewatch.web.connections import BoundedProtocol
from tilewatch.web.guard import Guard
from tilewatch.web.settings import WebSettings

log = logging.getLogger(__name__)

_RETRY_S = 2.0
_TICK_S = 0.5
# asyncio accepts this many connections at a time, before any of them can be turned away.
_BACKLOG = 64


def page_password(settings: WebSettings) -> str | None:
    password = read_password(settings.password_file, "web-password")
    if password is None and not settings.is_loopback:
        raise ConfigError(
            f"Other machines can reach {settings.url}. Set `web.password_file`, or use 127.0.0.1."
        )
    return password


def listen(settings: WebSettings) -> socket.socket:
    """Raises ConfigError if the address is taken or is not this machine's."""
    try:
        return open_listener(settings.host, settings.port)
    except OSError as error:
        raise ConfigError(
            f"The page cannot listen at {settings.url}: {os.strerror(error.errno or 0)}. "
            "Give each station its own `web.port`, and check `web.host`."
        ) from None


class _QuietServer(uvicorn.Server):
    async def main_loop(self) -> None:
        """uvicorn's own wakes ten times a second, which shows in an idle station's load."""
        while not await self.on_tick(0):
            await asyncio.sleep(_TICK_S)


class PageServer:
    def __init__(self, settings: WebSettings, password: str | None, app: ASGIApp) -> None:
        self.problem: str | None = None
        self._settings = settings
        config = uvicorn.Config(
            Guard(app, password),
            log_config=None,
            log_level="error",
            access_log=False,
            lifespan="off",
            loop="asyncio",
            http=BoundedProtocol,
            ws="none",
            proxy_headers=False,
            server_header=False,
            backlog=_BACKLOG,
        )
        config.load()
        self._server = _QuietServer(config)
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="web", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._server.should_exit = self._server.force_exit = True
        self._thread.join(_RETRY_S)

    def _run(self) -> None:
        while not self._closing.is_set():
            try:
                listener = listen(self._settings)
            except ConfigError as error:
                self.problem = str(error)
                self._closing.wait(_RETRY_S)
            else:
                self.problem = None
                log.info("The operator page is at %s", self._settings.url)
                self._server.run([listener])
                return
