"""Sends the journal's results to the MES: in order, at least once, and again on request."""

import time

from tilewatch.plant.mqtt.link import Acknowledged, Link, Ticket
from tilewatch.plant.mqtt.messages import encode
from tilewatch.records.review import Record
from tilewatch.storage.journal import Journal

# Few enough that a verdict never queues behind a backlog of results.
_WINDOW = 8
_RETRY_S = 0.5
_ANSWER_S = 30.0
# A restarted broker may have forgotten the MES's subscription. For this long we wait for it to return.
_WAIT_FOR_MES_S = 10.0


class Outbox:
    def __init__(self, journal: Journal, link: Link) -> None:
        self.problem: str | None = None
        self._journal, self._link = journal, link
        self._in_flight: dict[Ticket, int] = {}
        self._again = range(0)
        self._sent_at = self._paused_until = self._waiting_for_mes_until = 0.0

    def connected(self) -> None:
        self._in_flight.clear()
        self._waiting_for_mes_until = time.monotonic() + _WAIT_FOR_MES_S

    def resend(self, first: int, last: int | None) -> range:
        """Queue sent results again. Returns those that will come; later ones are on their way anyway."""
        sent_seq = self._journal.sent_seq
        asked = range(max(first, self._journal.first_seq), min(last or sent_seq, sent_seq) + 1)
        if asked:
            queued = self._again or asked
            self._again = range(min(asked.start, queued.start), max(asked.stop, queued.stop))
        return asked

    def pump(self, settled_seq: int) -> None:
        """Send the next few results, once the broker has answered for the last few."""
        now = time.monotonic()
        if now > self._sent_at + _ANSWER_S:
            self._in_flight.clear()
        # What was asked for again may have been pruned while it waited.
        self._again = range(max(self._again.start, self._journal.first_seq), self._again.stop)
        due = self._again or range(self._journal.sent_seq + 1, settled_seq + 1)
        if self._in_flight or now < self._paused_until or not due:
            return
        for record in self._journal.read(
            due[0], due[-1], 1 if now < self._waiting_for_mes_until else _WINDOW
        ):
            if not (ticket := self._link.publish("result", self._payload(record))):
                return
            self._in_flight[ticket], self._sent_at = record["seq"], now

    def acknowledged(self, answer: Acknowledged) -> None:
        if (seq := self._in_flight.pop(answer.ticket, None)) is None:
            return
        self.problem = answer.refusal and f"The broker refuses results ({answer.refusal}). Check its ACL."
        if answer.refusal or (answer.unheard and answer.at < self._waiting_for_mes_until):
            self._in_flight.clear()
            self._paused_until = answer.at + _RETRY_S
            return
        self._waiting_for_mes_until = 0.0
        if seq > self._journal.sent_seq and seq < min(self._in_flight.values(), default=seq + 1):
            self._journal.sent_seq = seq
        elif self._again and seq == self._again.start:
            self._again = range(seq + 1, self._again.stop)

    def _payload(self, record: Record) -> bytes:
        """A message over the broker's limit would end the connection, each time that it was tried."""
        payload = encode(record)
        while len(payload) > self._link.max_payload_bytes and record["defects"]:
            record |= {"defects": record["defects"][: len(record["defects"]) // 2], "abridged": True}
            payload = encode(record)
        return payload
