"""The daemon. All its state changes on one thread, in the order of the events that reach it."""

import time
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from tilewatch.cameras.camera import Camera
from tilewatch.cameras.events import Down, Frame, Up, Watched
from tilewatch.cameras.settings import CameraSettings
from tilewatch.daemon.commands import Commands
from tilewatch.daemon.events import Event, Events, Order
from tilewatch.daemon.handshake import Handshake, Problem
from tilewatch.daemon.inspection import Inspected, Inspection
from tilewatch.daemon.lighting import LightingWatch
from tilewatch.daemon.outbox import Outbox
from tilewatch.daemon.products import Loaded, Products
from tilewatch.daemon.settings import Timing
from tilewatch.daemon.status import StatusBoard
from tilewatch.daemon.systemd import Notifier
from tilewatch.daemon.tally import Tally
from tilewatch.daemon.verdicts import Verdicts
from tilewatch.plant.mqtt.link import Acknowledged, Connected, Disconnected, Link, Message
from tilewatch.plant.mqtt.messages import MalformedMessage, parse_trigger
from tilewatch.records import Reason
from tilewatch.records.review import FinishedPart
from tilewatch.storage.journal import Journal
from tilewatch.storage.recorder import Recorder
from tilewatch.storage.state_dir import StateDir

_TICK_S = 0.25
_TIDY_EVERY_S = 1.0
_LAST_WORDS_S = 1.0
_HUNG_DEADLINES = 5

_CAMERA_STARTING = "The camera is starting."
_STOPPING = (Reason.STOPPING, "The station is stopping.")
_HELD_UP = (Reason.LATE_EXPOSURE, "The broker or this machine stood still, so the trigger may be old.")


@dataclass(frozen=True)
class Equipment:
    """What a daemon works with. The camera and the link report to `events`."""

    events: Events
    camera: Camera
    link: Link
    state_dir: StateDir
    journal: Journal
    recorder: Recorder
    notifier: Notifier


@dataclass(frozen=True)
class Duties:
    """What a daemon is to do. `models` and `cameras` are by product; every record carries `marks`."""

    models: Mapping[str, Path]
    cameras: Mapping[str, CameraSettings]
    timing: Timing
    threads: int | None
    marks: dict[str, Any]


class Daemon:
    def __init__(self, equipment: Equipment, duties: Duties) -> None:
        self.observers: list[Callable[[FinishedPart], None]] = [equipment.recorder.offer]
        """Called on the loop's thread after each verdict. They must return at once."""
        self.page_problem: Callable[[], str | None] = lambda: None
        self.status = StatusBoard(equipment.link, equipment.notifier)
        self._kit, self._duties = equipment, duties
        post = equipment.events.post
        self._handshake = Handshake(equipment.camera.settings.mode, duties.timing)
        self._inspection = Inspection(post)
        self._products = Products(
            duties.models, duties.threads, equipment.state_dir, post, self._inspection.retire
        )
        self._verdicts = Verdicts(equipment.journal, equipment.link, duties.timing.deadline_s, duties.marks)
        self._outbox = Outbox(equipment.journal, equipment.link)
        self._commands = Commands(equipment.link, self._products, self._outbox)
        self._tally = Tally()
        self._camera_problem: str | None = _CAMERA_STARTING
        self._link_problem: str | None = None
        self._is_connected = self._is_stopping = False
        self._next_tidy = 0.0
        self.status.update(self._describe())

    def run(self) -> None:
        """Returns after Order.STOP, once the parts in hand have their verdicts."""
        self._kit.notifier.ready()
        self._products.step(parts_in_hand=False)
        while not self._is_stopping or self._handshake.parts:
            self._turn()
        give_up_at, journal = time.monotonic() + _LAST_WORDS_S, self._kit.journal
        while self._is_connected and journal.sent_seq < journal.last_seq and time.monotonic() < give_up_at:
            self._turn()

    def _turn(self) -> None:
        for event in self._kit.events.take(min(_TICK_S, self._handshake.next_give_up() - time.monotonic())):
            self._handle(event)
        any_finished = self._advance_parts()
        if self._products.step(parts_in_hand=bool(self._handshake.parts)):
            self._configure_camera()
        # Chores wait for the gap after a verdict, so that they never add to one.
        if any_finished or not self._handshake.parts:
            self._do_chores()
        self.status.update(self._describe())
        self._commands.answer_changes(self._camera_problem)
        is_hung = self._inspection.busy_for_s > _HUNG_DEADLINES * self._duties.timing.deadline_s
        if self._kit.link.is_progressing() and not is_hung:
            self._kit.notifier.feed_watchdog()

    def _handle(self, event: Event) -> None:
        match event:
            case Message():
                self._receive(event)
            case Frame():
                # Frames may still be on their way from a camera that had another product's features.
                if self._camera_problem is None and self._wants_frames():
                    self._tally.frame(event, is_stray=not self._handshake.frame_came(event, self._obstacle()))
            case Watched():
                self._handshake.window_closed(event.ticket)
            case Inspected():
                self._inspection.finish(event)
            case Acknowledged():
                self._verdicts.acknowledged(event)
                self._outbox.acknowledged(event)
            case Up():
                if event.settings == self._kit.camera.settings:
                    self._camera_problem = None
                    self._tally.forget_undecided()
            case Down():
                self._tally.counts["camera_losses"] += self._camera_problem is None
                self._camera_problem = event.cause
                self._handshake.camera_lost(event.cause)
            case Connected():
                self._is_connected, self._link_problem = True, None
                self._outbox.connected()
                self.status.publish_soon()
            case Disconnected():
                self._is_connected, self._link_problem = False, event.cause
            case Loaded():
                self._products.loaded(event)
                self._tally.lighting = LightingWatch()
                self._tally.forget_undecided()
            case Order.RELOAD:
                self._products.reload()
            case Order.STOP:
                self._is_stopping = True

    def _receive(self, message: Message) -> None:
        try:
            if message.topic == "command":
                self._commands.obey(message.payload)
                return
            trigger = parse_trigger(message.payload)
        except MalformedMessage as error:
            self._tally.malformed(message.topic, error)
            return
        is_stale = 1000 * message.held_up_s > self._duties.timing.exposure_start_ms
        obstacle = self._obstacle() or (_HELD_UP if is_stale else None)
        if request := self._handshake.triggered(trigger, message.received, obstacle):
            self._kit.camera.request(request)

    def _wants_frames(self) -> bool:
        """A free-running camera's frames are not parts while the station starts, changes or stops."""
        return self._kit.camera.settings.mode != "free" or not (
            self._products.is_changing or self._is_stopping
        )

    def _advance_parts(self) -> bool:
        inspector = self._products.inspector
        if not self._inspection.is_busy and (part := self._handshake.next_to_inspect()):
            if inspector:
                self._inspection.start(part, inspector)
            else:
                part.problem = self._products.obstacle
        if not (finished := self._handshake.finished(time.monotonic())):
            return False
        model = inspector.model if inspector else None
        for outcome in self._verdicts.give(finished, self._products.in_force, model):
            self._tally.part(outcome.record)
            for observe in self.observers:
                observe(outcome)
        return True

    def _configure_camera(self) -> None:
        wanted = self._duties.cameras.get(self._products.name)
        if wanted and wanted != self._kit.camera.settings:
            self._camera_problem = _CAMERA_STARTING
            self._kit.camera.reconfigure(wanted)

    def _do_chores(self) -> None:
        self._verdicts.settle()
        if self._is_connected:
            self._outbox.pump(self._verdicts.settled_seq)
        if time.monotonic() >= self._next_tidy:
            self._next_tidy = time.monotonic() + _TIDY_EVERY_S
            self._kit.journal.tidy()
            self._products.retry()

    def _obstacle(self) -> Problem | None:
        """Why a part that came now could not be inspected."""
        if self._is_stopping:
            return _STOPPING
        return self._products.obstacle or (
            (Reason.CAMERA_LOST, self._camera_problem) if self._camera_problem else None
        )

    def _state(self) -> tuple[str, str | None]:
        obstacle, fault = self._obstacle(), self._kit.journal.problem or self._link_problem
        if obstacle is _STOPPING:
            return "offline", "The station was stopped."
        if obstacle and obstacle[0] != Reason.CHANGING_PRODUCT and obstacle[1] != _CAMERA_STARTING:
            return "fault", obstacle[1]
        if fault:
            return "fault", fault
        if obstacle or not self._is_connected:
            return "starting", obstacle[1] if obstacle else "Connecting to the broker."
        return "ready", self._tally.concern

    def _describe(self) -> dict[str, Any]:
        kit, inspector = self._kit, self._products.inspector
        state, cause = self._state()
        warnings = [self._verdicts.problem, self._outbox.problem, kit.recorder.problem, self.page_problem()]
        counts = {**self._tally.counts, **kit.link.gate.refused, "late_verdicts": self._verdicts.late}
        counts["flooding"] += kit.events.dropped
        return {
            "state": state,
            "cause": cause,
            **self._duties.marks,
            "product": self._products.name,
            "model": asdict(inspector.model) if inspector and not self._products.is_changing else None,
            "first_seq": kit.journal.first_seq,
            "last_seq": kit.journal.last_seq,
            "sent_seq": kit.journal.sent_seq,
            "lighting": self._tally.lighting.notices,
            "warnings": list(filter(None, warnings)),
            "counts": counts,
            "recording": kit.recorder.summary(),
        }
