"""The faults. Each is a generator that strikes, yields how long it lasts, and is mended."""

import os
import re
import shutil
import sqlite3
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from rig.damage import PAGE_BYTES
from simulation.promises import RECOVERY_S
from tilewatch.core.ports import Order
from tilewatch.plant.mqtt.claim import Claim, NameTaken
from tilewatch.records.camera import TriggerMode

KINDS = {}
# Over Modbus, parts go on while the broker is away, and then nobody can tell a restored folder its last seq.
_MQTT_ALONE = ("repeat_trigger", "start_namesake", "restore_folder")
_MODBUS_ALONE = ("cut_plc_cable", "restart_plc")


def kinds_for(over_modbus):
    return tuple(kind for kind in KINDS if kind not in (_MQTT_ALONE if over_modbus else _MODBUS_ALONE))


def fault(function):
    KINDS[function.__name__] = function
    return function


@contextmanager
def ailing(thing, ailment):
    thing.ails[ailment] += 1
    yield
    thing.ails[ailment] -= 1


def lasting(name, owner, ailment, longest_s):
    def strike(line):
        with ailing(getattr(line, owner) if owner else line, ailment):
            yield line.world.between(0.05, longest_s)

    KINDS[name] = strike


lasting("unplug", "camera", "unplugged", 2)
lasting("drop_frames", "camera", "dropping", 0.6)
lasting("incomplete_frames", "camera", "incomplete", 0.6)
lasting("freeze_camera", "camera", "frozen", 4)
lasting("freeze_half", "camera", "half frozen", 4)
lasting("fall_behind", "camera", "behind", 12)
lasting("slow_registers", "camera", "slow registers", 2)
lasting("break_wire", "plc", "wire broken", 1)
lasting("late_pulses", "plc", "late pulses", 2)
lasting("bad_batch", "plc", "bad batch", 4)
lasting("refuse_results", "broker", "refuses results", 4)
lasting("slow_inspection", None, "slow inspection", 2)


@fault
def stray_frames(line):
    for _ in range(line.world.random.randint(1, 4)):
        line.camera.trigger(None)
        yield line.world.between(0.01, 0.8)


@fault
def slow_cable(line):
    line.camera.delay_s += (delay_s := line.world.between(0.02, 1.2))
    yield line.world.between(0.05, 2)
    line.camera.delay_s -= delay_s


@fault
def stall_stream(line):
    """Only a restart of the stream ends it, and none does at first."""
    line.camera.ails["stalled"] = 1
    with ailing(line.camera, "stall lasts"):
        yield line.world.between(0.5, 5)
    yield 4


@fault
def step_camera_clock(line):
    line.camera.clock_offset_s += line.world.random.choice([line.world.between(-0.3, 0.3), 3600])
    yield 0.3


@fault
def crash_camera_process(line):
    if line.daemon:
        line.daemon.camera_process.crash()
    yield 1


@fault
def pause_camera_process(line):
    if line.daemon:
        line.daemon.camera_process.stand_still(seconds := line.world.between(0.01, 1))
        yield seconds


@fault
def pause_daemon(line):
    if line.daemon:
        line.daemon.stand_still(seconds := line.world.between(0.01, 3))
        yield seconds


@fault
def freeze_broker(line):
    line.broker.freeze(seconds := line.world.between(0.05, 3))
    yield seconds


@fault
def kill_broker(line):
    with ailing(line.broker, "dead"):
        line.broker.crash()
        yield line.world.between(0.1, 3)


@fault
def repeat_trigger(line):
    """A client sends again what the station has already heard."""
    trigger, sent_at = line.plc.last_trigger, line.plc.triggered_at
    yield line.world.between(0, 0.5)
    if line.broker.link and line.broker.link.connected_at < sent_at:
        line.broker.to_station("trigger", trigger)


@fault
def cut_plc_cable(line):
    with ailing(line.plc, "cut off"):
        line.plc.disconnect()
        yield line.world.between(0.05, 3)


@fault
def restart_plc(line):
    with ailing(line.plc, "cut off"):
        line.plc.restart()
        yield line.world.between(2.1, 5)


@fault
def jam(line):
    with ailing(line.plc, "jammed"):
        yield line.world.between(1, 4)


@fault
def start_namesake(line):
    """A second station of the same name. Unless it gives way, it passes the next part by its own camera."""
    link, namesake = line.broker.link, Claim(Path("elsewhere"))
    with suppress(NameTaken):
        if link:
            if link.claim.hear(namesake.statement(), is_retained=False):
                namesake.hear(link.claim.statement(), is_retained=False)
            yield 0.2
            line.broker.listeners["verdict"](
                line.plc.last_trigger.replace(b",", b',"seq":1,"code":1,"reason":0,')
            )


@fault
def ask_for_two_ranges(line):
    journal, last_mishap = line.daemon and line.daemon.journal, line.journal_struck_at
    if (
        not journal
        or journal.sent_seq - journal.first_seq < 100
        or line.world.time < last_mishap + 3 * RECOVERY_S
    ):
        return
    first, last = journal.first_seq + 20, journal.sent_seq - 20

    def on_result(seq):
        is_asked = not first + 1 < seq < last or line.journal_struck_at != last_mishap
        line.world.require(is_asked, "results were sent again unasked", seq)

    line.mes.on_result = on_result
    line.mes.resend(first, first + 1)
    line.mes.resend(last, last + 1)
    yield 2
    line.mes.on_result = lambda _: None


def _swap_model(line, ailment):
    with ailing(line, ailment):
        if line.daemon:
            line.daemon.post(Order.RELOAD)
        yield line.world.between(0.5, 4)
    if line.daemon:
        line.daemon.post(Order.RELOAD)


@fault
def damage_model(line):
    yield from _swap_model(line, "model damaged")


@fault
def misfit_model(line):
    yield from _swap_model(line, "model misfits")


def _while_down(line, meddle=None):
    """Results pile up unsent, the daemon is killed, and something happens to its folder."""
    with ailing(line.broker, "refuses results"):
        yield line.world.between(0, 3)
        if not line.daemon:
            return
        line.kill_daemon()
        if meddle:
            line.strike_journal()
            meddle(line, line.folder / "journal.db")
    yield line.world.between(0.5, 2)
    line.start_daemon()


def while_down(meddle):
    KINDS[meddle.__name__] = lambda line: _while_down(line, meddle)
    return meddle


KINDS["kill_daemon"] = _while_down


@while_down
def move_journal_aside(line, path):
    line.promises.destroy_unsent()
    for file in line.folder.glob("journal.db*"):
        file.unlink()


@while_down
def lose_log(line, path):
    line.promises.destroy_unsent()
    Path(f"{path}-wal").unlink(missing_ok=True)


@while_down
def restore_journal(line, path):
    move_journal_aside(line, path)
    shutil.copy(line.backup / "journal.db", path)


@while_down
def restore_folder(line, _):
    # A free-running station that starts while its broker is away has nobody to learn its last seq from.
    if line.mode is not TriggerMode.FREE:
        line.promises.destroy_unsent()
        line.promises.forget_unseen()
        shutil.rmtree(line.folder)
        shutil.copytree(line.backup, line.folder)


def _late_record(line, path):
    """The file's content, with its log written back, and where one of its last records lies."""
    with suppress(sqlite3.DatabaseError), closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    content = bytearray(path.read_bytes() if path.exists() else b"")
    records = sorted((int(found[1]), found.start()) for found in re.finditer(rb'"seq": (\d+),', content))
    return content, line.world.random.choice(records[-5:]) if records else (0, 0)


@while_down
def flip_bit(line, path):
    content, (seq, place) = _late_record(line, path)
    if seq:
        content[place + line.world.random.randrange(-60, 150)] ^= 1 << line.world.random.randrange(8)
        line.promises.destroyed.add(seq)
        path.write_bytes(content)


@while_down
def zero_page(line, path):
    content, (seq, place) = _late_record(line, path)
    if seq:
        page = slice(start := place // PAGE_BYTES * PAGE_BYTES, start + PAGE_BYTES)
        line.promises.destroyed |= {int(seq) for seq in re.findall(rb'"seq": (\d+),', content[page])}
        content[page] = bytes(PAGE_BYTES)
        path.write_bytes(content)


def _under_the_daemon(line, meddle):
    with ailing(line.broker, "refuses results"):
        yield line.world.between(0, 3)
        if not (daemon := line.daemon):
            return
        line.strike_journal()
        generation = daemon.journal.generation
        meddle(line.folder / "journal.db")
    yield RECOVERY_S / 2
    is_noticed = daemon.journal.generation > generation or daemon is not line.daemon
    line.world.require(is_noticed, "the loss of the journal went unnoticed")


@fault
def delete_journal(line):
    yield from _under_the_daemon(line, lambda path: path.unlink(missing_ok=True))


@fault
def overwrite_journal(line):
    def overwrite(path):
        line.promises.destroy_unsent()
        shutil.copy(line.backup / "journal.db", path)
        # Seconds of virtual time may fit into one tick of the file system's clock.
        os.utime(path, (0, 0))

    yield from _under_the_daemon(line, overwrite)
