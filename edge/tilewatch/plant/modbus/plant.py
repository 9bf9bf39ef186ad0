"""The station's holding registers, behind the core's Plant interface."""

import itertools
import math
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

from tilewatch.plant.guards import StallDetector, message_allowance
from tilewatch.plant.modbus import registers
from tilewatch.plant.modbus.registers import COUNTER, PART_ID, PRODUCT, Answer, Health
from tilewatch.records import Verdict
from tilewatch.records.parts import PartResult, Trigger
from tilewatch.records.plant import (
    Acknowledged,
    ChangeProduct,
    Heard,
    PlantEvent,
    Reply,
    Ticket,
    Triggered,
)
from tilewatch.records.status import Condition, State, Status
from tilewatch.support.listening import Visitor
from tilewatch.support.number_file import read_number, write_number

COUNTER_FILE = "last-counter"

# A PLC's own deadline is a little above the station's.
_COLLECTED_WITHIN_S = 1.0
_CORE_IS_STUCK_S = 3.0


class Refusal(Enum):
    NO_SUCH_REGISTER = auto()
    TOO_FAST = auto()


@dataclass(eq=False, kw_only=True)
class Client(Visitor):
    """`heard_at` is when the first byte of its latest request came."""

    connected_at: float


@dataclass
class _Exchange:
    """The latest trigger, and how far it has got."""

    trigger: Trigger | None = None
    client: Client | None = None
    answer: Answer | None = None
    is_read: bool = False
    stale_at: float = math.inf
    """By then the PLC that triggered has stopped waiting."""
    is_withdrawn: bool = False


class ModbusPlant:
    """A Server calls `read` and `write` from its thread, so `report` should only enqueue."""

    name = "modbus"

    def __init__(
        self,
        products: Sequence[str],
        state_dir: Path,
        report: Callable[[Heard], None],
        now: Callable[[], float],
    ) -> None:
        """`products` are numbered from 1."""
        self.refused = Counter(malformed=0, flooding=0, not_allowed=0)
        self.stalls = StallDetector(now)
        self._products, self._report, self._now = list(products), report, now
        self._counter_file = state_dir / COUNTER_FILE
        self._last_counter = read_number(self._counter_file)
        self._allowance, self._tickets = message_allowance(now), itertools.count(1)
        self._lock = threading.Lock()
        self._written = [0] * PART_ID.stop
        self._exchange = _Exchange()
        self._condition, self._heartbeat, self._announced_at = Condition(State.STARTING), 0, -math.inf

    @property
    def plc(self) -> Client | None:
        """The connection that sent the latest trigger."""
        return self._exchange.client

    def answer(self, result: PartResult, deadline: float) -> Ticket | None:
        """The registers hold one answer, so a trigger that another has overtaken gets none."""
        answer = Answer.of(result)
        with self._lock:
            if not self._is_awaited(result) or (now := self._now()) >= deadline:
                return None
            self._exchange.answer, self._exchange.stale_at = answer, deadline + _COLLECTED_WITHIN_S
        self.tell(Acknowledged(ticket := next(self._tickets), now))
        return ticket

    def deliver(self, result: PartResult) -> None:
        """Whole results have no registers."""

    def reply(self, reply: Reply) -> None:
        """The PLC sees how a change of product went in registers 106 and 108."""

    def announce(self, status: Status) -> None:
        with self._lock:
            self._condition, self._heartbeat = status.condition, status.heartbeat
            self._announced_at = self._now()

    def tell(self, event: PlantEvent) -> None:
        self._report(Heard(self.name, event))

    def read(self, client: Client, address: int, count: int) -> list[int] | Refusal:
        if address + count > registers.END:
            return Refusal.NO_SUCH_REGISTER
        with self._lock:
            exchange = self._exchange
            answer = exchange.answer or Answer()
            if answer.code == Verdict.OK.code and self._may_be_for_another_part(client):
                answer = answer._replace(counter=0, code=0)
            exchange.is_read |= bool(exchange.answer) and address + count > registers.ANSWER
            unused = [0] * (registers.ANSWER - len(self._written))
            return [*self._written, *unused, *answer, *self._health()][address : address + count]

    def write(self, client: Client, address: int, values: Sequence[int]) -> Refusal | None:
        """All the values take effect before any is acted on, so one request may carry id and counter."""
        written = range(address, address + len(values))
        if written.stop > len(self._written):
            return Refusal.NO_SUCH_REGISTER
        with self._lock:
            old, new = self._written, self._written.copy()
            new[written.start : written.stop] = values
            counter, product = new[COUNTER], self._product_name(new[PRODUCT])
            is_trigger = counter not in (0, old[COUNTER])
            is_news = new[PRODUCT] != old[PRODUCT] or product != self._condition.product
            change = product if PRODUCT in written and is_news else None
            if (is_trigger or change) and not self._allowance.take():
                self.refused["flooding"] += 1
                return Refusal.TOO_FAST
            self._written = new
            if change:
                self.tell(ChangeProduct(new[PRODUCT], change))
            if is_trigger:
                self._trigger(client, Trigger(registers.part_id(new[PART_ID]), counter), product)
            elif counter and COUNTER in written:
                self._rewritten(client)
        if is_trigger:
            self._remember(counter)
        return None

    def _trigger(self, client: Client, trigger: Trigger, product: str | None) -> None:
        self._exchange, now = _Exchange(trigger, client), self._now()
        held_up_s = max(self.stalls.held_up_s(), now - client.heard_at)
        self.tell(Triggered(trigger, now, held_up_s, product, is_repeat=trigger.n == self._last_counter))

    def _remember(self, counter: int) -> None:
        """A PLC that writes in every cycle sends its old counter to a station that has restarted."""
        self._last_counter = counter
        # A disk that fails here fails the journal too, which reports it and lets no part pass.
        with suppress(OSError):
            write_number(self._counter_file, counter)

    def _rewritten(self, client: Client) -> None:
        """A PLC that has restarted may mean a new part by the counter that is already there."""
        exchange = self._exchange
        if client is not exchange.client and (exchange.is_read or self._now() > exchange.stale_at):
            exchange.is_withdrawn = True

    def _is_awaited(self, result: PartResult) -> bool:
        # Not by value: a counter may have come again while its first part is still in progress.
        return result.trigger is self._exchange.trigger

    def _may_be_for_another_part(self, client: Client) -> bool:
        """Whether a client could take the last pass for that of a part which it has yet to trigger."""
        return self._exchange.is_withdrawn or client.connected_at > self._exchange.stale_at

    def _product_name(self, number: int) -> str | None:
        """A number past the last gets a name that fails like any other unknown one."""
        if number > len(self._products):
            return f"number {number}"
        return self._products[number - 1] if number else None

    def _health(self) -> Health:
        condition = self._condition
        product = self._products.index(condition.product) + 1 if condition.model else 0
        is_ready = (
            condition.state is State.READY
            and self._written[PRODUCT] in (0, product)
            and self._now() - self._announced_at < _CORE_IS_STUCK_S
        )
        return Health(int(is_ready), registers.heartbeat_word(self._heartbeat), product)
