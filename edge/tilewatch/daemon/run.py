"""Builds a station from its settings, and runs it until it is told to stop."""

import gc
import signal
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, closing

from tilewatch.cameras.camera import Camera
from tilewatch.core.ports import Order, Ports
from tilewatch.core.station import Station
from tilewatch.daemon.desk import Desk
from tilewatch.daemon.events import Events
from tilewatch.daemon.models import Models
from tilewatch.daemon.plants import Plants
from tilewatch.daemon.station_file import StationSettings
from tilewatch.daemon.status_log import StatusLog
from tilewatch.daemon.systemd import Notifier
from tilewatch.records import utc_now
from tilewatch.records.camera import CameraRequest
from tilewatch.records.parts import FinishedPart
from tilewatch.records.status import RecordingUse
from tilewatch.storage.history import History
from tilewatch.storage.journal import Journal
from tilewatch.storage.recorder import Recorder
from tilewatch.storage.recording import Recording
from tilewatch.storage.state_dir import StateDir
from tilewatch.web.app import build_app
from tilewatch.web.live import Live
from tilewatch.web.metrics import Metrics
from tilewatch.web.server import PageServer, page_password

_SIGNALS = {signal.SIGTERM: Order.STOP, signal.SIGINT: Order.STOP, signal.SIGHUP: Order.RELOAD}
# By default a busy Python thread, such as the page's, could keep inspection waiting 5 ms at each tile.
_SWITCH_INTERVAL_S = 0.0005
_HUNG_DEADLINES = 5
_RESTORE_EVERY_S = 1.0


class _SystemClock:
    now = staticmethod(time.monotonic)
    utc = staticmethod(utc_now)


class _ProductCamera:
    """The core's Camera. It starts with the first product's features, if the one asked for is not listed."""

    def __init__(self, settings: StationSettings, product: str | None, events: Events) -> None:
        self._settings = settings
        self._wanted = settings.camera_for(
            product if product in settings.catalogue else settings.first_product
        )
        self.camera = Camera(self._wanted, events.post)

    def request(self, request: CameraRequest) -> None:
        self.camera.request(request)

    def set_up_for(self, product: str) -> int:
        if product in self._settings.catalogue:
            self._wanted = self._settings.camera_for(product)
        return self.camera.reconfigure(self._wanted)


class _Onlookers:
    def __init__(self, recorder: Recorder, events: Events) -> None:
        self.observers: list[Callable[[FinishedPart], None]] = [recorder.offer]
        """Called on the core's thread after each verdict. They must return at once."""
        self.page: PageServer | None = None
        self._recorder, self._events = recorder, events

    @property
    def warnings(self) -> list[str | None]:
        return [self._recorder.problem, self.page.problem if self.page else None]

    @property
    def recording(self) -> RecordingUse:
        return self._recorder.summary()

    @property
    def events_dropped(self) -> int:
        return self._events.dropped

    def observe(self, finished: FinishedPart) -> None:
        for observe in self.observers:
            observe(finished)


def run_station(settings: StationSettings) -> None:
    """Call from the main thread. A missing camera, broker or model is a state, not an error."""
    events, folder = Events(), settings.state_dir
    for number, order in _SIGNALS.items():
        signal.signal(number, lambda _, __, order=order: events.post(order))  # type: ignore[misc]
    password = page_password(settings.web) if settings.web.enabled else None
    plants = Plants(settings, events.post)
    with ExitStack() as stack:
        state_dir = stack.enter_context(closing(StateDir(folder)))
        recording = stack.enter_context(closing(Recording(folder, writable=True)))
        journal = Journal(
            folder, settings.journal, settings.duties.replay, plants.consumers, recording.last_seq()
        )
        stack.callback(journal.close)
        history = stack.enter_context(closing(History(folder, lambda: journal.generation)))
        camera = _ProductCamera(settings, state_dir.recall_product(), events)
        stack.callback(camera.camera.close)
        recorder = stack.enter_context(closing(Recorder(recording, settings.recording, history.get)))
        plants.open(stack)
        paths = {name: product.model for name, product in settings.catalogue.items()}
        models, onlookers = Models(paths, settings.threads, events.post), _Onlookers(recorder, events)
        station = Station(
            Ports(_SystemClock(), plants.in_order, camera, models, state_dir, journal, onlookers),
            settings.duties,
        )
        if settings.web.enabled:
            live, metrics = Live(), Metrics(lambda: station.status)
            desk = Desk(lambda: station.status, live, history, recording, recorder)
            onlookers.page = PageServer(settings.web, password, build_app(desk, metrics))
            stack.callback(onlookers.page.close)
            onlookers.observers += [live.observe, metrics.observe]
        sys.setswitchinterval(_SWITCH_INTERVAL_S)
        # A full collection over everything that was imported would add tens of milliseconds to some part.
        gc.freeze()
        hung_s = _HUNG_DEADLINES * settings.timing.deadline_s
        _loop(station, events, state_dir, lambda: plants.are_progressing() and models.busy_for_s <= hung_s)


def _loop(station: Station, events: Events, state_dir: StateDir, is_progressing: Callable[[], bool]) -> None:
    notifier = Notifier()
    status_log, restore_at = StatusLog(notifier), time.monotonic() + _RESTORE_EVERY_S
    notifier.ready()
    station.turn([])
    while not station.has_ended:
        station.turn(events.take(station.wake_at - time.monotonic()))
        status_log.update(station.status.condition)
        if is_progressing():
            notifier.feed_watchdog()
        if time.monotonic() >= restore_at:
            state_dir.restore()
            restore_at = time.monotonic() + _RESTORE_EVERY_S
