"""Serves a ModbusPlant over TCP from a thread of its own, whatever its clients do.

pymodbus's own server turns the PLC away once others have filled it, and queues answers without bound for a
client that does not read them. So the connections are kept here.
"""

import asyncio
import errno
import logging
import math
import os
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from tilewatch.errors import ConfigError
from tilewatch.plant.guards import Allowance
from tilewatch.plant.modbus.plant import Client, ModbusPlant
from tilewatch.plant.modbus.requests import HEADER_BYTES, body_bytes, respond
from tilewatch.plant.modbus.settings import ModbusSettings
from tilewatch.records.plant import Connected, Disconnected
from tilewatch.support.listening import least_wanted, open_listener

log = logging.getLogger(__name__)

MAX_CLIENTS = 32
MAX_REQUESTS_PER_SECOND = 1000

_BURST = 100
_TURN_S = 0.1
_RETRY_S = 0.5
_STUCK_S = 5.0
_LOG_REFUSALS_EVERY_S = 10.0
# A PLC has to fetch the last verdict of a station that is stopping.
_LINGER_S = 0.3


class PortNeedsPrivilege(ConfigError):
    """The unit has the privilege, which a user's shell lacks."""


def listen(settings: ModbusSettings) -> socket.socket:
    """Raises ConfigError."""
    try:
        return open_listener(settings.host, settings.port)
    except OSError as error:
        failure = f"Modbus cannot listen at {settings.address}: {os.strerror(error.errno or 0)}."
        if error.errno == errno.EACCES:
            raise PortNeedsPrivilege(
                f"{failure} A port under 1024 needs CAP_NET_BIND_SERVICE, which the systemd unit grants. "
                "Without the unit, set a higher `modbus.port`."
            ) from None
        raise ConfigError(
            f"{failure} Give each station its own `modbus.port`, and check `modbus.host`."
        ) from None


class Server:
    def __init__(self, settings: ModbusSettings, plant: ModbusPlant, may_open: Callable[[], bool]) -> None:
        """It listens once `may_open` says so."""
        self._settings, self._plant, self._may_open = settings, plant, may_open
        self._clients: dict[asyncio.StreamWriter, Client] = {}
        # The PLC has an allowance of its own, which other clients cannot use up.
        self._plc_pace = Allowance(time.monotonic, MAX_REQUESTS_PER_SECOND, _BURST)
        self._others_pace = Allowance(time.monotonic, MAX_REQUESTS_PER_SECOND, _BURST)
        self._refusal_logged_at = -math.inf
        self._close_at = math.inf
        self._thread = threading.Thread(target=lambda: asyncio.run(self._run()), name="modbus", daemon=True)
        self._thread.start()

    def is_progressing(self) -> bool:
        return self._thread.is_alive() and time.monotonic() - self._plant.stalls.turned_at < _STUCK_S

    def close(self) -> None:
        self._close_at = time.monotonic() + (_LINGER_S if self._plant.plc else 0)
        self._thread.join(_STUCK_S)

    async def _run(self) -> None:
        accepting = asyncio.create_task(self._accept())
        while time.monotonic() < self._close_at:
            self._plant.stalls.turned()
            await asyncio.sleep(_TURN_S)
            if accepting.done():
                accepting.result()

    async def _open(self) -> socket.socket:
        while not self._may_open():
            await asyncio.sleep(_TURN_S)
        while True:
            try:
                listener = listen(self._settings)
            except ConfigError as error:
                self._plant.tell(Disconnected(str(error)))
                await asyncio.sleep(_RETRY_S)
            else:
                log.info("Modbus listens at %s", self._settings.address)
                self._plant.tell(Connected())
                listener.setblocking(False)
                return listener

    async def _accept(self) -> None:
        # The event loop keeps only weak references to its tasks.
        conversations: set[asyncio.Task[None]] = set()
        with await self._open() as listener:
            while True:
                await asyncio.sleep(self._others_pace.wait_s())
                # A client may be gone before it is accepted.
                with suppress(OSError):
                    connection, (address, *_) = await asyncio.get_running_loop().sock_accept(listener)
                    if not self._settings.allows(address):
                        connection.close()
                        self._refuse("not_allowed", address, "`modbus.allow` does not list it")
                        continue
                    reader, writer = await asyncio.open_connection(sock=connection)
                    self._admit(writer, address)
                    conversations.add(task := asyncio.create_task(self._converse(reader, writer)))
                    task.add_done_callback(conversations.discard)

    def _admit(self, writer: asyncio.StreamWriter, address: str) -> None:
        if len(self._clients) >= MAX_CLIENTS:
            plc = self._plant.plc
            self._drop(least_wanted({w: client for w, client in self._clients.items() if client is not plc}))
        now = time.monotonic()
        self._clients[writer] = Client(address, now, connected_at=now)

    def _drop(self, writer: asyncio.StreamWriter) -> None:
        self._clients.pop(writer, None)
        writer.transport.abort()

    async def _converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            with suppress(OSError, asyncio.IncompleteReadError):
                while (client := self._clients.get(writer)) and (frame := await self._hear(reader, client)):
                    writer.write(await respond(self._plant, client, frame))
                    await writer.drain()
                    pace = self._plc_pace if client is self._plant.plc else self._others_pace
                    await asyncio.sleep(pace.wait_s())
        finally:
            self._drop(writer)

    async def _hear(self, reader: asyncio.StreamReader, client: Client) -> bytes | None:
        """The next request. None if the client speaks something else."""
        header = await reader.readexactly(1)
        client.heard_at = time.monotonic()
        header += await reader.readexactly(HEADER_BYTES - 1)
        if (length := body_bytes(header)) is None:
            self._refuse("malformed", client.address, "it does not speak Modbus TCP")
            return None
        return header + await reader.readexactly(length)

    def _refuse(self, count: str, address: str, cause: str) -> None:
        self._plant.refused[count] += 1
        if time.monotonic() - self._refusal_logged_at > _LOG_REFUSALS_EVERY_S:
            self._refusal_logged_at = time.monotonic()
            log.warning("Dropped the Modbus client %s: %s", address, cause)
