"""Builds a station from its settings, and runs it until it is told to stop."""

import gc
import signal
import sys
from contextlib import ExitStack, closing, suppress

from tilewatch.cameras.camera import Camera
from tilewatch.daemon.desk import Desk
from tilewatch.daemon.events import Events, Order
from tilewatch.daemon.loop import Daemon, Duties, Equipment
from tilewatch.daemon.station_file import StationSettings
from tilewatch.daemon.status import LAST_WILL
from tilewatch.daemon.systemd import Notifier
from tilewatch.plant.mqtt.link import Link
from tilewatch.storage.database import StorageError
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


def run_station(settings: StationSettings) -> None:
    """Call from the main thread. A missing camera, broker or model is a state, not an error."""
    events = Events()
    for number, order in _SIGNALS.items():
        signal.signal(number, lambda _, __, order=order: events.post(order))  # type: ignore[misc]
    password = page_password(settings.web) if settings.web.enabled else None
    with ExitStack() as stack:
        state_dir = stack.enter_context(closing(StateDir(settings.state_dir)))
        recording = stack.enter_context(closing(Recording(settings.state_dir, writable=True)))
        kit = _equip(settings, events, state_dir, recording, stack)
        duties = Duties(
            models={name: product.model for name, product in settings.catalogue.items()},
            cameras={name: settings.camera_for(name) for name in settings.catalogue},
            timing=settings.timing,
            threads=settings.threads,
            marks={"station": settings.station} | ({"replay": True} if settings.camera.replay else {}),
        )
        daemon = Daemon(kit, duties)
        if settings.web.enabled:
            live, metrics = Live(), Metrics(lambda: daemon.status.latest)
            history = stack.enter_context(closing(History(settings.state_dir)))
            desk = Desk(lambda: daemon.status.latest, live, history, recording, kit.recorder)
            server = stack.enter_context(
                closing(PageServer(settings.web, password, build_app(desk, metrics)))
            )
            daemon.observers += [live.observe, metrics.observe]
            daemon.page_problem = lambda: server.problem
        sys.setswitchinterval(_SWITCH_INTERVAL_S)
        # A full collection over everything that was imported would add tens of milliseconds to some part.
        gc.freeze()
        daemon.run()


def _equip(
    settings: StationSettings, events: Events, state_dir: StateDir, recording: Recording, stack: ExitStack
) -> Equipment:
    last_kept = 0
    with suppress(StorageError):
        last_kept = recording.last_seq()
    journal = Journal(settings.state_dir, settings.journal, bool(settings.camera.replay), last_kept)
    stack.callback(journal.close)
    product = state_dir.recall_product() or ""
    product = product if product in settings.catalogue else next(iter(settings.catalogue))
    camera = stack.enter_context(closing(Camera(settings.camera_for(product), events.post)))
    recorder = stack.enter_context(closing(Recorder(recording, settings.recording)))
    root = settings.topic_root
    link = Link(
        settings.mqtt,
        root,
        root.replace("/", "-"),
        ("trigger", "command"),
        events.post,
        ("status", LAST_WILL),
    )
    stack.callback(link.close)
    return Equipment(events, camera, link, state_dir, journal, recorder, Notifier())
