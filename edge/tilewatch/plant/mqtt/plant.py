"""The station's topics, behind the core's Plant interface."""

import logging
import math
from collections.abc import Callable, Iterable, Mapping

from tilewatch.plant.guards import StallDetector
from tilewatch.plant.mqtt.claim import TOPIC, seq_mark
from tilewatch.plant.mqtt.connection import Connection, News, Received
from tilewatch.plant.mqtt.gate import Gate
from tilewatch.plant.mqtt.messages import (
    MalformedMessage,
    encode,
    encode_reply,
    encode_result,
    encode_verdict,
    parse_command,
    parse_trigger,
)
from tilewatch.records.parts import PartResult
from tilewatch.records.plant import Acknowledged, Connected, Disconnected, Heard, Reply, Ticket, Triggered
from tilewatch.records.status import State, Status

log = logging.getLogger(__name__)

LAST_WILL = encode(
    {"state": State.OFFLINE, "cause": "The broker has lost the station.", "model": None, "heartbeat": 0}
)

_LOG_REFUSALS_EVERY_S = 10.0


class MqttPlant:
    """A Link calls `connected`, `hear` and `disconnected` from its thread, so `report` should only enqueue.

    Without a connection, what the core sends is dropped.
    """

    name = "mqtt"

    def __init__(
        self, report: Callable[[Heard], None], now: Callable[[], float], takes_triggers: bool = True
    ) -> None:
        self.stalls = StallDetector(now, is_probed=True)
        self._report, self._now, self._takes_triggers = report, now, takes_triggers
        self._gate = Gate(now)
        self._connection: Connection | None = None
        self._malformed = self._marked_seq = 0
        self._refusal_logged_at = -math.inf

    @property
    def refused(self) -> Mapping[str, int]:
        return {"malformed": self._malformed, **self._gate.refused}

    def answer(self, result: PartResult, deadline: float) -> Ticket | None:
        ticket = self._publish("verdict", encode_verdict(result), deadline=deadline)
        self._mark(result.seq)
        return ticket

    def deliver(self, result: PartResult) -> Ticket | None:
        if not (connection := self._connection):
            return None
        self._mark(result.seq)
        return self._publish("result", encode_result(result, connection.max_payload_bytes))

    def reply(self, reply: Reply) -> None:
        self._publish("reply", encode_reply(reply))

    def announce(self, status: Status) -> None:
        self._mark(status.last_seq)
        self._publish("status", encode(status.to_record()), retain=True)

    def connected(self, connection: Connection, last_seq: int) -> None:
        self.stalls.connected()
        self._marked_seq, self._connection = last_seq, connection
        self._report(Heard(self.name, Connected(last_seq)))

    def disconnected(self, cause: str) -> None:
        self._connection = None
        self._report(Heard(self.name, Disconnected(cause)))

    def hear(self, news: Iterable[News]) -> None:
        """Call after each turn of the connection, with or without news."""
        self.stalls.turned()
        for item in news:
            if isinstance(item, Received):
                self._receive(item)
            elif isinstance(item, Acknowledged):
                self.stalls.answered()
                self._report(Heard(self.name, item))
            else:
                self.stalls.probe_returned()
        if self._connection and self.stalls.wants_probe():
            self.stalls.probed()
            self._connection.ping()

    def _receive(self, message: Received) -> None:
        if not self._gate.admits(message.topic, len(message.payload), message.is_retained):
            return
        try:
            if message.topic == "command":
                self._report(Heard(self.name, parse_command(message.payload)))
            elif not self._takes_triggers:
                raise MalformedMessage("this station is triggered over Modbus")
            else:
                trigger = parse_trigger(message.payload)
                self._report(Heard(self.name, Triggered(trigger, self._now(), self.stalls.held_up_s())))
        except MalformedMessage as error:
            self._refuse(message.topic, error)

    def _refuse(self, topic: str, error: MalformedMessage) -> None:
        self._malformed += 1
        if topic == "command":
            self.reply(Reply(error.command_id, f"The command was refused: {error}."))
        if self._now() - self._refusal_logged_at > _LOG_REFUSALS_EVERY_S:
            self._refusal_logged_at = self._now()
            log.warning("Refused a %s: %r (%d so far)", topic, str(error), self._malformed)

    def _publish(
        self, topic: str, payload: bytes, retain: bool = False, deadline: float = math.inf
    ) -> Ticket | None:
        if not (connection := self._connection):
            return None
        self.stalls.asked()
        return connection.publish(topic, payload, retain, deadline)

    def _mark(self, seq: int) -> None:
        if seq > self._marked_seq and (connection := self._connection):
            self._marked_seq = seq
            connection.note(TOPIC, seq_mark(seq), retain=True)
