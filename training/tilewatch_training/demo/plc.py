"""A simulated PLC, which triggers the station over MQTT and waits for its answers."""

import json
import time
from collections import deque
from typing import Any

from tilewatch.errors import TilewatchError
from tilewatch.plant.mqtt.connection import Broker, Connection, ConnectionEnded, Received
from tilewatch.plant.mqtt.messages import encode
from tilewatch.plant.mqtt.settings import MqttSettings

_PATIENCE_S = 30
_TURN_S = 0.5


class Plc:
    def __init__(self, settings: MqttSettings, topic_root: str) -> None:
        self._connection = Connection(Broker(settings, topic_root), "demo-plc")
        self._connection.open(["status", "verdict"])
        self._heard: deque[Received] = deque()
        self._n = 0

    def wait_until_ready(self) -> None:
        while (status := self._next("status"))["state"] != "ready":
            if status["state"] == "fault":
                raise TilewatchError(f"The station cannot start: {status['cause']}")

    def inspect(self, part: str) -> tuple[dict[str, Any], float]:
        """The verdict for this part and this counter, and the milliseconds that it took."""
        self._n += 1
        start = time.monotonic()
        self._connection.publish("trigger", encode({"part": part, "n": self._n}))
        while ((verdict := self._next("verdict"))["part"], verdict.get("n")) != (part, self._n):
            pass
        return verdict, 1000 * (time.monotonic() - start)

    def rest(self, seconds: float) -> None:
        """A client that does not listen is soon thrown off the broker."""
        until = time.monotonic() + seconds
        while (left_s := until - time.monotonic()) > 0:
            self._listen(left_s)

    def close(self) -> None:
        self._connection.close()

    def _next(self, topic: str) -> dict[str, Any]:
        give_up_at = time.monotonic() + _PATIENCE_S
        while time.monotonic() < give_up_at:
            if not self._heard:
                self._listen(_PATIENCE_S)
            elif (message := self._heard.popleft()).topic == topic:
                return dict(json.loads(message.payload))
        raise TilewatchError(f"The station sent no {topic}. See station.log in the demo's folder.")

    def _listen(self, at_most_s: float) -> None:
        try:
            news = self._connection.turn(min(at_most_s, _TURN_S))
        except ConnectionEnded as error:
            raise TilewatchError(f"The demo's broker failed: {error}") from None
        self._heard += (item for item in news if isinstance(item, Received))
