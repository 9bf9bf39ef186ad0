"""The station's state, which changes only in `turn`, in the order of the events that it is given."""

import math
from collections.abc import Iterable

from tilewatch.core.changes import Changes
from tilewatch.core.handshake import REPEATED, TRIGGERS_REMEMBERED, Handshake
from tilewatch.core.outbox import Outbox
from tilewatch.core.parts import Part
from tilewatch.core.ports import Event, Inspected, Loaded, Model, Order, Plant, Ports
from tilewatch.core.products import Products, ProductState
from tilewatch.core.readiness import CameraState, Readiness
from tilewatch.core.settings import Duties
from tilewatch.core.tally import Tally
from tilewatch.core.verdicts import Verdicts
from tilewatch.records import FrameResult, Pixels, Problem, Reason
from tilewatch.records.camera import Closed, Down, Frame, TriggerMode, Up
from tilewatch.records.parts import Exposure
from tilewatch.records.plant import (
    Acknowledged,
    ChangeProduct,
    Connected,
    Disconnected,
    Heard,
    PlantEvent,
    Resend,
    Triggered,
)
from tilewatch.records.status import Condition, State, Status

HEARTBEAT_S = 1.0

_TICK_S = 0.25
_TIDY_EVERY_S = 1.0
_LAST_WORDS_S = 1.0
_LOST_RUNS_SHOWN = 8
# More parts than can be triggered between two heartbeats, each of which tells every plant the last `seq`.
_UNTOLD_SEQS = 1000

_HELD_UP = Problem(
    Reason.LATE_EXPOSURE, "The connection or this machine stood still, so the trigger may be old."
)


class Station:
    def __init__(self, ports: Ports, duties: Duties) -> None:
        self._ports, self._duties = ports, duties
        clock, journal = ports.clock, ports.journal
        self._plants = {plant.name: plant for plant in ports.plants}
        self._plc = ports.plants[0]
        self._links: dict[str, Connected | Disconnected] = {}
        """The last that each plant has said of its connection."""
        earlier = journal.read(
            range(max(1, journal.last_seq + 1 - TRIGGERS_REMEMBERED), journal.last_seq + 1)
        )
        self._handshake = Handshake(duties.mode, duties.timing, (r.trigger for r in earlier if r.trigger))
        self._products = Products(duties.default_product, ports.models, ports.memory)
        self._readiness = Readiness(self._products)
        self._changes = Changes(self._products, self._readiness, clock)
        self._verdicts = Verdicts(journal, self._plc, clock, duties)
        self._outboxes = {name: Outbox(journal, self._plants[name], clock) for name in journal.cursors}
        self._tally = Tally(duties.alarms)
        self._inspecting: tuple[Part, Pixels, Model] | None = None
        self._next_tidy = self._next_beat = -math.inf
        self._leave_at = math.inf
        self._heartbeat = 0
        self.status = self._describe(Condition(State.STARTING))
        """Replaced at each change of its condition, after each verdict, and with each heartbeat."""

    @property
    def wake_at(self) -> float:
        """When `turn` must next be called, if no event comes sooner."""
        return min(self._ports.clock.now() + _TICK_S, self._handshake.next_give_up())

    @property
    def has_ended(self) -> bool:
        """After Order.STOP: the parts in progress have their verdicts, and their results have had time."""
        if not self._readiness.is_stopping or self._handshake.parts:
            return False
        journal = self._ports.journal
        is_sending = any(
            self._is_connected(n) and seq < journal.last_seq for n, seq in journal.cursors.items()
        )
        return not is_sending or self._ports.clock.now() >= self._leave_at

    def turn(self, events: Iterable[Event]) -> None:
        for event in events:
            self._handle(event)
        self._start_inspection()
        any_finished = self._give_verdicts()
        if self._products.step(parts_in_progress=bool(self._handshake.parts)):
            self._readiness.camera_set_up(self._ports.camera.set_up_for(self._products.name))
        # Chores wait for the gap after a verdict, so that they never add to one.
        if any_finished or not self._handshake.parts:
            self._do_chores()
        self._report(any_finished)
        self._changes.answer()

    def _handle(self, event: Event) -> None:
        match event:
            case Heard():
                self._hear(self._plants[event.plant], event.event)
            case Frame():
                if self._wants_frames():
                    is_owned = self._handshake.frame_came(event, self._readiness.obstacle)
                    self._tally.frame(event, is_stray=not is_owned)
            case Closed():
                self._handshake.closed(event)
            case Inspected():
                self._finish_inspection(event.result)
            case Up():
                self._readiness.camera_up(event)
                self._tally.camera_returned()
            case Down():
                self._tally.counts["camera_losses"] += self._readiness.camera is CameraState.UP
                self._readiness.camera_down(event.cause)
                self._handshake.camera_lost(event.cause)
            case Loaded():
                self._products.loaded(event)
                self._readiness.match(self._products.models)
                self._tally.model_changed()
            case Order.RELOAD:
                self._products.reload()
            case Order.STOP:
                self._readiness.is_stopping = True

    def _hear(self, plant: Plant, event: PlantEvent) -> None:
        outbox = self._outboxes.get(plant.name)
        match event:
            case Triggered():
                self._trigger(event)
            case Acknowledged():
                if plant is self._plc:
                    self._verdicts.acknowledged(event)
                if outbox:
                    outbox.acknowledged(event)
            case ChangeProduct():
                self._changes.request(plant, event)
            case Resend() if outbox:
                plant.reply(outbox.resend(event))
            case Connected():
                self._links[plant.name], self._next_beat = event, -math.inf
                self._skip_past(event.last_seq, plant)
                if outbox:
                    outbox.connected()
            case Disconnected():
                self._links[plant.name] = event

    def _skip_past(self, remembered_seq: int, plant: Plant) -> None:
        """After the state folder has gone back in time. The PLC may have seen more than another plant has."""
        journal = self._ports.journal
        if remembered_seq > journal.last_seq:
            journal.skip_to(remembered_seq + (0 if plant is self._plc else _UNTOLD_SEQS))

    def _trigger(self, event: Triggered) -> None:
        if event.product and event.product != self._products.name:
            self._products.request(event.product)
        is_old = 1000 * event.held_up_s > self._duties.timing.exposure_start_ms
        obstacle = self._readiness.obstacle or (_HELD_UP if is_old else None)
        obstacle = REPEATED if event.is_repeat else obstacle
        exposures = len(self._products.models) or 1
        if request := self._handshake.triggered(event.trigger, event.received, obstacle, exposures):
            self._ports.camera.request(request)

    def _wants_frames(self) -> bool:
        if self._readiness.camera is not CameraState.UP:
            return False
        if self._duties.mode is not TriggerMode.FREE:
            return True
        # Frames are not parts while the station starts, changes or stops. A plant may yet tell us our `seq`.
        is_changing = self._products.state is ProductState.CHANGING
        return not (is_changing or self._readiness.is_stopping or len(self._links) < len(self._plants))

    def _start_inspection(self) -> None:
        if self._inspecting or not (part := self._handshake.next_to_inspect()):
            return
        if not self._products.models:
            part.spoil(self._products.obstacle)
            return
        pixels, model = part.frames[len(part.inspected)].pixels, self._products.models[len(part.inspected)]
        assert pixels is not None
        self._inspecting = part, pixels, model
        self._ports.models.inspect(model, pixels)

    def _finish_inspection(self, result: FrameResult) -> None:
        assert self._inspecting
        (part, pixels, model), self._inspecting = self._inspecting, None
        part.inspected.append(Exposure(pixels, result, model.file))
        if model in self._products.models:
            self._readiness.inspected(result)

    def _give_verdicts(self) -> bool:
        now = self._ports.clock.now()
        if not (parts := self._handshake.finished(now)):
            return False
        model = self._products.models[0].id if self._products.models else None
        for finished in self._verdicts.give(parts, self._products.in_force, model):
            self._tally.part(finished)
            self._ports.onlookers.observe(finished)
        return True

    def _do_chores(self) -> None:
        now = self._ports.clock.now()
        self._verdicts.settle()
        for name, outbox in self._outboxes.items():
            if self._is_connected(name):
                outbox.pump(self._verdicts.settled_seq)
        if now >= self._next_tidy:
            self._next_tidy = now + _TIDY_EVERY_S
            self._ports.journal.tidy()
            self._products.retry()
        if self._readiness.is_stopping and not self._handshake.parts:
            self._leave_at = min(self._leave_at, now + _LAST_WORDS_S)

    def _is_connected(self, plant: str) -> bool:
        return isinstance(self._links.get(plant), Connected)

    def _report(self, any_finished: bool) -> None:
        condition, now = self._condition(), self._ports.clock.now()
        is_due = condition != self.status.condition or now >= self._next_beat
        self._heartbeat += is_due
        if is_due or any_finished:
            self.status = self._describe(condition)
        if is_due:
            self._next_beat = now + HEARTBEAT_S
            for plant in self._ports.plants:
                plant.announce(self.status)

    def _condition(self) -> Condition:
        ports, products = self._ports, self._products
        outages = {name: link.cause for name, link in self._links.items() if isinstance(link, Disconnected)}
        plc_outage = outages.pop(self._plc.name, None)
        state, cause = self._readiness.state(ports.journal.problem or plc_outage)
        if state is State.READY and not self._is_connected(self._plc.name):
            state, cause = State.STARTING, "Connecting to the plant."
        warnings = (
            self._verdicts.problem,
            *(outbox.problem for outbox in self._outboxes.values()),
            *outages.values(),
            plc_outage if plc_outage != cause else None,
            ports.journal.warning,
            *ports.onlookers.warnings,
        )
        return Condition(
            state=state,
            cause=self._tally.concern if state is State.READY else cause,
            product=products.name,
            model=products.models[0].id if products.state is ProductState.LOADED else None,
            lighting=self._tally.lighting.notices,
            alarms=self._tally.alarms.notices,
            warnings=tuple(filter(None, warnings)),
        )

    def _describe(self, condition: Condition) -> Status:
        journal = self._ports.journal
        counts = self._tally.counts.copy()
        for plant in self._ports.plants:
            counts.update(plant.refused)
        counts["flooding"] += self._ports.onlookers.events_dropped
        counts["late_verdicts"] = self._verdicts.late
        return Status(
            condition=condition,
            station=self._duties.station,
            replay=self._duties.replay,
            first_seq=journal.first_seq,
            last_seq=journal.last_seq,
            sent_seq=journal.sent_seq,
            unsent=journal.count(range(journal.sent_seq + 1, journal.last_seq + 1)),
            lost=tuple(journal.lost[-_LOST_RUNS_SHOWN:]),
            counts=counts,
            recording=self._ports.onlookers.recording,
            heartbeat=self._heartbeat,
            time=self._ports.clock.utc(),
        )
