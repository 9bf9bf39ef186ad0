"""Tries each part of a station. It publishes no verdict, and leaves a running station undisturbed."""

import os
import shutil
import statistics
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from functools import partial

from tilewatch.daemon.station_file import StationSettings
from tilewatch.errors import ConfigError, TilewatchError
from tilewatch.plant.modbus import server
from tilewatch.plant.modbus.settings import ModbusSettings
from tilewatch.plant.mqtt.claim import TOPIC, Claim, Standing
from tilewatch.plant.mqtt.connection import Broker, Connection, ConnectionEnded, Received
from tilewatch.plant.mqtt.link import ask_around
from tilewatch.storage.database import Damaged
from tilewatch.storage.history import examine_journal
from tilewatch.storage.journal_file import JOURNAL_FILE
from tilewatch.storage.recording import Recording, is_recording
from tilewatch.storage.state_dir import StateDir, StateDirInUse
from tilewatch.tools.camera_check import CameraCheck
from tilewatch.tools.findings import Caveat, Finding, grade
from tilewatch.tools.link_check import check_link
from tilewatch.vision.inspector import Inspector
from tilewatch.web.server import listen, page_password

_ECHO_S = 2.0
_ECHOES = 9
_NAGLE_MS = 20.0


class Checks:
    def __init__(self, settings: StationSettings) -> None:
        self._settings = settings
        self._inspectors: dict[str, Inspector] = {}
        self._is_running = False

    def run(self) -> Iterator[Finding]:
        yield grade("disk", self._disk)
        for product in self._settings.catalogue:
            suffix = "" if self._settings.model else f" ({product})"
            yield grade(f"model{suffix}", partial(self._model, product))
            yield from self._camera(product, suffix, self._inspectors.get(product))
            if inspector := self._inspectors.pop(product, None):
                inspector.close()
        if self._settings.mqtt.enabled:
            yield grade("broker", self._broker)
        if self._settings.modbus:
            yield grade("modbus", partial(self._modbus, self._settings.modbus))
        if self._settings.web.enabled:
            yield grade("page", self._page)

    def _disk(self) -> str:
        settings, folder = self._settings, self._settings.state_dir
        try:
            with closing(StateDir(folder)) as state_dir:
                requested = state_dir.recall_product()
                self._try_writing()
        except StateDirInUse as error:
            self._is_running = True
            raise Caveat(str(error)) from None
        if requested and requested not in settings.catalogue:
            raise ConfigError(
                f"The PLC last asked for the product {requested!r}, which the station file does not list. "
                f"Add it, change product, or delete {state_dir.product_file}."
            )
        free_gb = shutil.disk_usage(folder).free / 1e9
        if settings.recording.keep != "none" and free_gb < settings.recording.min_free_gb:
            raise Caveat(
                f"{folder} has {free_gb:.1f} GB free, under `min_free_gb`, so no frame will be kept."
            )
        return f"{folder} is writable, with {free_gb:.0f} GB free."

    def _try_writing(self) -> None:
        """Creates no file that stays, since the service may run as another user."""
        settings, folder = self._settings, self._settings.state_dir
        try:
            with tempfile.TemporaryFile(dir=folder) as file:
                file.write(bytes(2**20))
                os.fsync(file.fileno())
        except OSError as error:
            raise TilewatchError(
                f"Cannot write in {folder}: {error.strerror}. Check space and rights."
            ) from None
        if is_recording(folder):
            with closing(Recording(folder)) as recording:
                recording.usage()
        if (folder / JOURNAL_FILE).exists():
            try:
                examine_journal(folder, settings.duties.replay)
            except Damaged as damage:
                raise Caveat(
                    f"The journal is damaged ({damage.cause}). When the station starts, it saves what it can."
                ) from None

    def _model(self, product: str) -> str:
        inspector = Inspector.load(self._settings.catalogue[product].model, self._settings.threads)
        self._inspectors[product] = inspector
        loaded = f"{inspector.model.name} ({inspector.model.hash[:12]}) passes its self-test."
        if passing := inspector.spec.training.passing_defects:
            raise Caveat(
                f"{loaded} It gives `ok` to {len(passing)} of the defects that it was taught, such as "
                f"{passing[0]!r}. Check their labels, or light them so that they show, and train again."
            )
        return loaded

    def _camera(self, product: str, suffix: str, inspector: Inspector | None) -> Iterator[Finding]:
        if self._is_running:
            yield Finding(f"camera{suffix}", "warning", "Not tried, because the running station holds it.")
            return
        settings = self._settings.camera_for(product)
        if product == self._settings.first_product:
            yield from check_link(settings)
        yield from CameraCheck(settings, self._settings.timing, inspector).run(suffix)

    def _broker(self) -> str:
        mqtt, broker = self._settings.mqtt, Broker(self._settings.mqtt, self._settings.topic_root)
        try:
            ask_around(broker, Claim(self._settings.state_dir, Standing.ASKING))
            with closing(Connection(broker, f"tilewatch-check-{os.getpid()}")) as connection:
                connection.open(["trigger", "command", TOPIC])
                echo_ms = statistics.median(_echo_ms(connection) for _ in range(_ECHOES))
        except ConnectionEnded as error:
            raise TilewatchError(broker.blame(error)) from None
        seen = f"{mqtt.host}:{mqtt.address[1]} returns a message in {echo_ms:.1f} ms."
        if echo_ms > _NAGLE_MS:
            raise Caveat(f"{seen} For mosquitto, set `set_tcp_nodelay true`.")
        return seen

    def _modbus(self, modbus: ModbusSettings) -> str:
        try:
            if not self._is_running:
                server.listen(modbus).close()
        except server.PortNeedsPrivilege as error:
            raise Caveat(str(error)) from None
        products = ", ".join(f"{number} {name}" for number, name in enumerate(self._settings.catalogue, 1))
        seen = f"It is served at {modbus.address}, with the products {products}."
        if not (modbus.is_loopback or modbus.allow):
            raise Caveat(f"{seen} Any machine that reaches it can trigger. List the PLC in `modbus.allow`.")
        return seen

    def _page(self) -> str:
        page_password(self._settings.web)
        try:
            if not self._is_running:
                listen(self._settings.web).close()
        except ConfigError as error:
            raise Caveat(str(error)) from None
        return f"It is served at {self._settings.web.url}"


def _echo_ms(connection: Connection) -> float:
    start = time.monotonic()
    connection.publish(TOPIC, b"echo")
    while Received(TOPIC, b"echo", is_retained=False) not in connection.turn(_ECHO_S):
        if time.monotonic() > start + _ECHO_S:
            raise ConnectionEnded("it has stopped answering. Check its load.")
    return 1000 * (time.monotonic() - start)
