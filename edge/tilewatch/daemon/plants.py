"""Sets up the interfaces that the station file asks for: Modbus, MQTT or both."""

import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, closing

from tilewatch.core.ports import Plant
from tilewatch.daemon.station_file import StationSettings
from tilewatch.plant.modbus.plant import ModbusPlant
from tilewatch.plant.modbus.server import Server
from tilewatch.plant.mqtt.claim import Claim
from tilewatch.plant.mqtt.connection import Broker
from tilewatch.plant.mqtt.link import Link
from tilewatch.plant.mqtt.plant import MqttPlant
from tilewatch.records.plant import Heard


class Plants:
    def __init__(self, settings: StationSettings, report: Callable[[Heard], None]) -> None:
        """Raises ConfigError. Nothing is heard before `open`."""
        self.in_order: list[Plant] = []
        """The PLC's comes first."""
        self.consumers = [MqttPlant.name] if settings.mqtt.enabled else []
        self._settings, self._report = settings, report
        self._broker = Broker(settings.mqtt, settings.topic_root) if settings.mqtt.enabled else None
        self._broker_was_tried = threading.Event()
        self._threads: list[Link | Server] = []

    def open(self, stack: ExitStack) -> None:
        settings, folder = self._settings, self._settings.state_dir
        if settings.modbus:
            modbus = ModbusPlant(list(settings.catalogue), folder, self._report, time.monotonic)
            self._add(modbus, Server(settings.modbus, modbus, self._may_take_parts), stack)
        if self._broker:
            mqtt = MqttPlant(self._report_from_broker, time.monotonic, takes_triggers=not settings.modbus)
            self._add(mqtt, Link(self._broker, Claim(folder), mqtt), stack)

    def are_progressing(self) -> bool:
        return all(thread.is_progressing() for thread in self._threads)

    def _add(self, plant: Plant, thread: Link | Server, stack: ExitStack) -> None:
        self.in_order.append(plant)
        self._threads.append(stack.enter_context(closing(thread)))

    def _report_from_broker(self, heard: Heard) -> None:
        self._report(heard)
        self._broker_was_tried.set()

    def _may_take_parts(self) -> bool:
        """The broker may remember a higher `seq` than a restored state folder does, so it is asked first."""
        return not self._broker or self._broker_was_tried.is_set()
