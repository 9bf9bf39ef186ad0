"""One life of the station: the real core, journal and plants, with a model of the inspection."""

import math
import shutil
from dataclasses import dataclass

from simulation.broker import Link
from simulation.camera import NOTHING, STALE
from simulation.camera_process import CameraProcess
from simulation.modbus import Server
from tilewatch.core.ports import Inspected, Loaded, Ports
from tilewatch.core.settings import AlarmSettings, Duties, Timing
from tilewatch.core.station import Station
from tilewatch.plant.modbus.plant import ModbusPlant
from tilewatch.plant.mqtt.claim import Claim
from tilewatch.plant.mqtt.plant import MqttPlant
from tilewatch.records import FrameResult, ModelId, Reason, Verdict
from tilewatch.records.plant import Heard, Triggered
from tilewatch.records.status import RecordingUse
from tilewatch.storage.journal import Journal
from tilewatch.storage.settings import JournalSettings

_TIMING = Timing()
_JOURNAL = JournalSettings(max_results=600)
_MISFIT = "The frame does not fit the model."


@dataclass(frozen=True)
class Model:
    fits: bool
    id = ModelId("part", "0")
    file = b""

    def misfit(self, _):
        return None if self.fits else _MISFIT


class Daemon:
    """It is also the core's Models, ProductMemory and Onlookers."""

    warnings, recording, events_dropped = (), RecordingUse(), 0

    def __init__(self, line):
        self._line, self._world = line, line.world
        self._events, self._alarm, self._paused_until = [], math.inf, 0
        self._is_alive = True
        self.observe = line.promises.part_finished
        plant = MqttPlant(self.post, line.world.now)
        self.journal = Journal(line.folder, _JOURNAL, False, [plant.name])
        self.link = Link(line.world, line.broker, plant, Claim(line.folder))
        self.camera_process = CameraProcess(line.world, line.camera, line.mode, self.post)
        plants, self._servers = [plant], []
        if line.over_modbus:
            plants.insert(0, ModbusPlant(["default"], line.folder, self.post, line.world.now))
            line.plc.server = Server(line.world, plants[0])
            self._servers.append(line.plc.server)
        ports = Ports(line.world, plants, self.camera_process, self, self, self.journal, self)
        self.station = Station(ports, Duties("line1", "default", line.mode, _TIMING, AlarmSettings()))
        self._wake_at(line.world.time)

    @property
    def is_rescuing(self):
        return self.journal._ledger.to_rescue or self.journal._is_tampered_with()

    def post(self, event):
        if isinstance(event, Heard) and isinstance(event.event, Triggered):
            self._line.camera.awaited_until = self._world.time + _TIMING.window_s
        self._events.append(event)
        self._wake_at(self._world.time + 5e-5)

    def stand_still(self, seconds):
        self._paused_until = self.link.paused_until = max(self._paused_until, self._world.time + seconds)
        for server in self._servers:
            server.paused_until = self._paused_until

    def kill(self):
        """Leaves the state folder as it is at this moment, which closing the journal would not."""
        self._is_alive = False
        for connection in (self.link, *self._servers):
            connection.end()
        self.camera_process.end()
        folder = self._line.folder
        as_it_is = shutil.copytree(folder, folder.with_name("as it is"))
        self.journal.close()
        shutil.rmtree(folder)
        as_it_is.rename(folder)

    def load(self, _):
        self._tried = ails = self._model_file()
        loaded = Loaded(failure="The model is damaged.") if ails[0] else Loaded((Model(fits=not ails[1]),))
        self._world.after(0.3, self.post, loaded)

    def may_load_now(self, _):
        return self._tried != self._model_file()

    def inspect(self, model, pixels):
        """It is never wrong about the picture, and passes stale pixels."""
        if not model.fits:
            verdict = Verdict.UNDECIDED, Reason.FRAME_MISMATCH, _MISFIT
        elif pixels.shows == NOTHING:
            verdict = Verdict.UNDECIDED, Reason.NO_PART, "No part is in view."
        elif pixels.shows != STALE and self._line.plc.is_defective(pixels.shows):
            verdict = Verdict.REJECT, Reason.DEFECT, None, 2.0
        else:
            verdict = Verdict.OK, None, None, 0.5
        takes_s = self._world.between(0.02, 1.5 if self._line.ails["slow inspection"] else 0.04)
        self._world.after(takes_s, self.post, Inspected(FrameResult(*verdict, time="")))

    def retire(self, _):
        """The model holds nothing."""

    def recall_product(self):
        return None

    def remember_product(self, _):
        """There is only one."""

    def _model_file(self):
        return self._line.ails["model damaged"], self._line.ails["model misfits"]

    def _wake_at(self, time):
        if time < self._alarm:
            self._alarm = time
            self._world.at(time, self._turn, time)

    def _turn(self, time):
        if time != self._alarm or not self._is_alive:
            return
        self._alarm = math.inf
        if time < self._paused_until:
            self._wake_at(self._paused_until)
            return
        events, self._events = self._events, []
        self.station.turn(events)
        self._wake_at(self.station.wake_at)
