"""A simulated PLC, which triggers the station over MQTT and waits for its answers."""

import json
import queue
import time
from typing import Any

from tilewatch.errors import TilewatchError
from tilewatch.plant.mqtt.link import Link, LinkEvent, Message
from tilewatch.plant.mqtt.messages import encode
from tilewatch.plant.mqtt.settings import MqttSettings

_PATIENCE_S = 30


class Plc:
    def __init__(self, settings: MqttSettings, topic_root: str) -> None:
        self._events: queue.SimpleQueue[LinkEvent] = queue.SimpleQueue()
        self._link = Link(settings, topic_root, "demo-plc", ("status", "verdict"), self._events.put)
        self._n = 0

    def wait_until_ready(self) -> None:
        while (status := self._next("status"))["state"] != "ready":
            if status["state"] == "fault":
                raise TilewatchError(f"The station cannot start: {status['cause']}")

    def inspect(self, part: str) -> tuple[dict[str, Any], float]:
        """The verdict for this part and this counter, and the milliseconds that it took."""
        self._n += 1
        start = time.monotonic()
        self._link.publish("trigger", encode({"part": part, "n": self._n}))
        while ((verdict := self._next("verdict"))["part"], verdict.get("n")) != (part, self._n):
            pass
        return verdict, 1000 * (time.monotonic() - start)

    def close(self) -> None:
        self._link.close()

    def _next(self, topic: str) -> dict[str, Any]:
        give_up_at = time.monotonic() + _PATIENCE_S
        try:
            while True:
                event = self._events.get(timeout=max(0, give_up_at - time.monotonic()))
                if isinstance(event, Message) and event.topic == topic:
                    return dict(json.loads(event.payload))
        except queue.Empty:
            raise TilewatchError(
                f"The station sent no {topic}. See station.log in the demo's folder."
            ) from None
