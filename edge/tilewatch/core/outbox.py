"""Sends the journal's results to one consumer: in order, at least once, and again on request."""

from tilewatch.core.ports import Clock, Journal, Plant
from tilewatch.records.plant import Acknowledged, Reply, Resend, Ticket
from tilewatch.support.spans import Spans

# Few enough that a verdict never queues behind a backlog of results.
_WINDOW = 8
_RETRY_S = 0.5
_ANSWER_S = 30.0
# A restarted broker may have forgotten the MES's subscription. For this long we wait for it to return.
_WAIT_FOR_MES_S = 10.0
_MAX_RESEND_RUNS = 10_000


class Outbox:
    """The consumer's cursor in the journal is the last `seq` up to which it has taken everything."""

    def __init__(self, journal: Journal, plant: Plant, clock: Clock) -> None:
        self.problem: str | None = None
        self._journal, self._plant, self._clock = journal, plant, clock
        self._in_flight: dict[Ticket, int] = {}
        self._again = Spans()
        self._sent_at = self._paused_until = self._waiting_for_mes_until = 0.0

    def connected(self) -> None:
        self._in_flight.clear()
        self._waiting_for_mes_until = self._clock.now() + _WAIT_FOR_MES_S

    def resend(self, command: Resend) -> Reply:
        """Queue sent results again. Later ones are on their way anyway."""
        if len(self._again.runs) >= _MAX_RESEND_RUNS:
            return Reply(command.id, f"{_MAX_RESEND_RUNS} ranges are waiting to be sent again. Ask later.")
        cursor = self._journal.cursors[self._plant.name]
        asked = range(self._journal.next_held(command.from_seq), min(command.to_seq or cursor, cursor) + 1)
        self._again.add(asked)
        return Reply(command.id, resent=(asked.start, self._journal.count(asked)))

    def pump(self, settled_seq: int) -> None:
        """Send the next few results, once the consumer has answered for the last few. New ones go first."""
        now = self._clock.now()
        if now > self._sent_at + _ANSWER_S:
            self._in_flight.clear()
        if self._in_flight or now < self._paused_until:
            return
        room = 1 if now < self._waiting_for_mes_until else _WINDOW
        results = self._journal.read(self._new(settled_seq)[:room])
        if len(results) < room:
            results += self._journal.read(self._asked_again()[: room - len(results)])
        for result in results:
            if (ticket := self._plant.deliver(result)) is None:
                return
            self._in_flight[ticket], self._sent_at = result.seq, now

    def acknowledged(self, answer: Acknowledged) -> None:
        if (seq := self._in_flight.pop(answer.ticket, None)) is None:
            return
        self.problem = answer.refusal
        if answer.refusal or (answer.unheard and answer.at < self._waiting_for_mes_until):
            self._in_flight.clear()
            self._paused_until = answer.at + _RETRY_S
            return
        self._waiting_for_mes_until = 0.0
        self._again.remove(range(seq, seq + 1))
        cursors, name = self._journal.cursors, self._plant.name
        if seq == self._journal.next_held(cursors[name] + 1):
            cursors[name] = seq

    def _new(self, settled_seq: int) -> range:
        cursors, name = self._journal.cursors, self._plant.name
        cursors[name] = self._journal.next_held(cursors[name] + 1) - 1
        return range(cursors[name] + 1, settled_seq + 1)

    def _asked_again(self) -> range:
        # Results may have been pruned or lost while they waited.
        while self._again:
            run = self._again.runs[0]
            if (held := self._journal.next_held(run.start)) == run.start:
                return run
            self._again.remove(range(run.start, held))
        return range(0)
