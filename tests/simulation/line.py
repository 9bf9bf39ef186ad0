"""Runs one line through its parts and its faults."""

import math
import shutil
from collections import Counter
from dataclasses import dataclass

from simulation.broker import Broker
from simulation.camera import Camera, Make
from simulation.daemon import Daemon
from simulation.faults import KINDS, kinds_for
from simulation.modbus import ModbusPlc
from simulation.plant import Mes, MqttPlc
from simulation.promises import RECOVERY_S, Promises
from simulation.world import World
from tilewatch.records.camera import TriggerMode

_SETUPS = [
    (TriggerMode.SOFTWARE, True),
    (TriggerMode.HARDWARE, True),
    (TriggerMode.SOFTWARE, False),
    (TriggerMode.HARDWARE, False),
    (TriggerMode.FREE, True),
]
_FAULTS_AT_ONCE = 4
_BACKUP_EVERY_PARTS = 250
# A part cannot take another's place in no time. A camera with a clock is held to that all the same.
_CHANGEOVER_S = {True: 0, False: 0.03}


@dataclass(frozen=True)
class Plan:
    seed: int
    mode: TriggerMode
    has_clock: bool
    triggers: int
    faults: int
    kinds: tuple[str, ...]
    make: Make | None = None
    """By default, one drawn by the seed."""
    over_modbus: bool = False


def plans(seed, lines, triggers, faults, over_modbus=False):
    """So many triggers and faults in all, shared among lines with each trigger, with and without a clock."""
    setups = [setup for setup in _SETUPS if not (over_modbus and setup[0] is TriggerMode.FREE)]
    share = triggers // lines, faults // lines, kinds_for(over_modbus)
    for number in range(lines):
        yield Plan(seed * lines + number, *setups[number % len(setups)], *share, over_modbus=over_modbus)


class Line:
    def __init__(self, plan, folder):
        self.world = world = World(plan.seed)
        self.mode, self.folder, self.backup = plan.mode, folder / "state", folder / "backup"
        self.ails, self.counts = Counter(), Counter()
        self.journal_struck_at = -math.inf
        self._plan, self._in_force = plan, {}
        choice = world.random.choice
        make = plan.make or Make(
            has_clock=plan.has_clock,
            transfer_s=choice([0.005, 0.04, 0.11, 0.11]),
            ticks_per_s=choice([1e6, 125e6, 1e9]) * world.between(0.9999, 1.0001),
            restart_s=choice([0.005, 0.05, 0.25]),
            ignores_triggers_when_busy=choice([True, False]),
            frames_outlast_a_restart=choice([True, False]),
            ids_restart=choice([True, False]),
            skips_ids=choice([True, False, False]),
            locks_trigger_source=plan.seed % 3 == 0,
        )
        self.broker = Broker(world, receive_maximum=choice([3, 10, 20]))
        self.over_modbus, changeover_s = plan.over_modbus, _CHANGEOVER_S[make.has_clock]
        if plan.over_modbus:
            self.plc = ModbusPlc(world, changeover_s, holds_counter=plan.seed % 3 == 1)
        else:
            self.plc = MqttPlc(world, self.broker, changeover_s, padding=" " * (plan.seed % 2))
        self.mes = Mes(world, self.broker)
        self.camera = Camera(world, make, self.plc)
        self.promises = Promises(self)
        self.plc.on_trigger, self.plc.on_done = self._triggered, self.promises.plc_done
        self.mes.check = self.promises.result_came
        if plan.mode is TriggerMode.HARDWARE:
            self.plc.pulse = lambda: self.camera.trigger("line")
        self.folder.mkdir()

    def run(self):
        """Raises BrokenPromise. Returns counts of what happened."""
        world = self.world
        self.start_daemon()
        world.at(RECOVERY_S / 2, self.plc.present_next)
        try:
            world.run_until(lambda: not self.plc.is_running and world.time > self.promises.calm_from)
            self.last_seq_to_deliver, end = self.daemon.journal.last_seq, world.time + 2 * RECOVERY_S
            world.run_until(lambda: world.time > end)
            destroyed = self.promises.at_the_end()
        finally:
            if self.daemon:
                self.daemon.journal.close()
        return self.counts + self.promises.verdicts + Counter(triggers=self.plc.part + 1, destroyed=destroyed)

    def start_daemon(self):
        self.promises.forget_runs()
        self.daemon = Daemon(self)

    def kill_daemon(self):
        if self.daemon.is_rescuing:
            # What was being rescued from a deleted file goes with the process.
            self.promises.destroy_unsent()
        daemon, self.daemon = self.daemon, None
        daemon.kill()

    def strike_journal(self):
        if self.daemon and self.daemon.is_rescuing:
            self.promises.destroy_unsent()
        self.journal_struck_at = self.world.time

    def _triggered(self):
        plan, part = self._plan, self.plc.part
        if self.plc.in_view != part:
            self.promises.stuck_in_view.add(part)
        if part % _BACKUP_EVERY_PARTS == 0 and not self._in_force:
            shutil.rmtree(self.backup, ignore_errors=True)
            shutil.copytree(self.folder, self.backup)
        self.plc.is_running = part + 1 < plan.triggers
        struck = self.counts["faults"]
        if struck < plan.faults and part >= (struck + 0.5) * plan.triggers / plan.faults:
            for _ in range(min(_FAULTS_AT_ONCE, plan.faults - struck)):
                self.counts["faults"] += 1
                fault = KINDS[self.world.random.choice(plan.kinds)](self)
                self.world.after(self.world.between(0, 0.7), self._go_on, fault)

    def _go_on(self, fault):
        self._in_force.setdefault(fault, False)
        if len(self._in_force) > 1:
            self._in_force = dict.fromkeys(self._in_force, True)
        if (lasts_s := next(fault, None)) is None:
            self.counts["overlapping"] += self._in_force.pop(fault)
        else:
            self.world.after(lasts_s, self._go_on, fault)
        self.promises.calm_from = math.inf if self._in_force else self.world.time + RECOVERY_S
