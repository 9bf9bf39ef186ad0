"""A station's connection to the broker, which mends itself, and never displaces another station's."""

import threading
import time
from contextlib import closing

from tilewatch.plant.mqtt.claim import TOPIC, Claim, NameTaken, Standing
from tilewatch.plant.mqtt.connection import CONNECT_S, Broker, Connection, ConnectionEnded, News, Received
from tilewatch.plant.mqtt.plant import LAST_WILL, MqttPlant

_TURN_S = 0.2
_RETRY_S = 0.5
# Longer than a station takes to return to a restarted broker. One that held the name only looks for an echo.
_LISTEN_S = {Standing.ASKING: 0.8, Standing.STARTING: 0.8, Standing.HOLDING: 0.1}


def ask_around(broker: Broker, claim: Claim) -> None:
    """Raises NameTaken or ConnectionEnded. With its own client id and no last will, it displaces nobody."""
    with closing(Connection(broker, f"tilewatch-{claim.own.id[:13]}")) as connection:
        connection.open([TOPIC])
        connection.note(TOPIC, claim.statement())
        echoes, leave_at = claim.echoes, time.monotonic() + CONNECT_S
        while claim.echoes == echoes and time.monotonic() < leave_at:
            _settle_name(connection, claim, connection.turn(_TURN_S))
        if claim.echoes == echoes:
            raise ConnectionEnded(
                f"it returns nothing on {broker.root}/{TOPIC}, where stations look for namesakes. "
                "The ACL must let this user read and write that topic."
            )
        leave_at = time.monotonic() + _LISTEN_S[claim.own.standing]
        while (left_s := leave_at - time.monotonic()) > 0:
            _settle_name(connection, claim, connection.turn(left_s))


def _settle_name(connection: Connection, claim: Claim, news: list[News]) -> list[News]:
    """Returns the news that is about something else."""
    others = []
    for item in news:
        if not (isinstance(item, Received) and item.topic == TOPIC):
            others.append(item)
        elif claim.hear(item.payload, item.is_retained):
            connection.note(TOPIC, claim.statement())
    return others


class Link:
    """Serves a plant from a thread of its own."""

    def __init__(self, broker: Broker, claim: Claim, plant: MqttPlant) -> None:
        self._broker, self._claim, self._plant = broker, claim, plant
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="mqtt", daemon=True)
        self._thread.start()

    def is_progressing(self) -> bool:
        """False once the network thread has died, or has stood still for longer than connecting can take."""
        longest_s = 4 * CONNECT_S + self._broker.settings.keepalive_s
        return self._thread.is_alive() and time.monotonic() - self._plant.stalls.turned_at < longest_s

    def close(self) -> None:
        self._closing.set()
        self._thread.join(CONNECT_S)

    def _run(self) -> None:
        is_wanted = True
        while True:
            self._plant.stalls.turned()
            try:
                if is_wanted:
                    ask_around(self._broker, self._claim)
                    self._converse()
            except ConnectionEnded as error:
                self._plant.disconnected(self._broker.blame(error))
            except NameTaken as error:
                self._plant.disconnected(str(error))
                is_wanted = False
            if self._closing.wait(_RETRY_S):
                return

    def _converse(self) -> None:
        plant, claim = self._plant, self._claim
        plant.stalls.turned()
        # Under one client id, the broker itself never lets two stations hear the triggers at once.
        client_id = self._broker.root.replace("/", "-")
        with closing(Connection(self._broker, client_id, ("status", LAST_WILL))) as connection:
            connection.open(["trigger", "command", TOPIC])
            claim.hold()
            connection.note(TOPIC, claim.statement())
            plant.connected(connection, claim.last_seq)
            while not self._closing.is_set():
                plant.hear(_settle_name(connection, claim, connection.turn(_TURN_S)))
