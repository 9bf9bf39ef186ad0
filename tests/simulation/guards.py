"""Each of the station's guards, how to take it out from outside, and the fault that then gets through."""

from contextlib import suppress
from dataclasses import dataclass, replace
from unittest.mock import patch

from simulation.camera import Make
from simulation.line import Plan
from tilewatch.cameras import acquisition, proof
from tilewatch.cameras.clock import CameraClock
from tilewatch.cameras.frame_ids import FrameCounter, frames_lost
from tilewatch.cameras.freshness import Freshness
from tilewatch.cameras.stream import Stream
from tilewatch.core import alarms
from tilewatch.core.handshake import Handshake
from tilewatch.core.outbox import Outbox
from tilewatch.core.readiness import Readiness
from tilewatch.plant.guards import StallDetector
from tilewatch.plant.modbus.plant import ModbusPlant
from tilewatch.plant.mqtt import plant
from tilewatch.plant.mqtt.claim import Claim
from tilewatch.plant.mqtt.window import Window
from tilewatch.records.camera import TriggerMode
from tilewatch.records.parts import PartResult
from tilewatch.storage import journal
from tilewatch.storage.rescue import Rescue
from tilewatch.storage.seq_mark import SeqMark
from tilewatch.support.spans import Spans

SOFTWARE, HARDWARE, _ = TriggerMode
GIGE = Make(has_clock=True, transfer_s=0.11)
NO_CLOCK = replace(GIGE, has_clock=False)
ANOTHERS, STALE, TWICE, STUCK = "another part's picture", "stale pixels", "came twice", "with no fault"


@dataclass(frozen=True)
class Guard:
    removal: object
    """A context manager."""
    faults: tuple[str, ...]
    finding: str
    mode: TriggerMode = SOFTWARE
    make: Make = GIGE
    parts_a_fault: int = 5
    triggers: int = 3000
    over_modbus: bool = False

    def plan(self):
        triggers = self.triggers
        return Plan(
            1,
            self.mode,
            self.make.has_clock,
            triggers,
            triggers // self.parts_a_fault,
            self.faults,
            self.make,
            self.over_modbus,
        )


def stub(owner, name, answer=None):
    return patch.object(owner, name, lambda *_, **__: answer)


def wrap(owner, name, wrapper):
    real = getattr(owner, name)
    return patch.object(owner, name, lambda *arguments: wrapper(real, *arguments))


def timed_by_arrival(describe, stream, arrival):
    return replace(describe(stream, arrival), earliest=arrival.by, latest=arrival.by)


def never_waits(*_):
    yield from ()


def without_memory_of_a_loss(check, stream, arrival):
    return stream.counter.lost_before(arrival.delivery.frame_id), stream.flaw_of(arrival)


def blind_to_steps(latched, clock, *reading):
    before = vars(clock).copy()
    if not latched(clock, *reading):
        vars(clock).update(before)
    return True


def content_with_no_darkening(init, test, *arguments):
    init(test, *arguments)
    test._unless_excused = lambda failure, *_, **__: None if failure == proof._NOT_DARKENED else failure


def no_window_if_refused(triggered, handshake, trigger, at, obstacle, exposures):
    request = triggered(handshake, trigger, at, obstacle, exposures)
    return None if obstacle else request


def every_gap_counts(_, counter, frame_id):
    previous, counter._last_id = counter._last_id, frame_id
    return frames_lost(previous, frame_id)


def one_range(add, spans, numbers):
    add(spans, numbers)
    spans.runs[:] = [range(spans.runs[0].start, spans.runs[-1].stop)] if spans else []


def one_resend_range(init, outbox, *arguments):
    init(outbox, *arguments)
    outbox._again.add = lambda numbers: one_range(Spans.add, outbox._again, numbers)


def unchecked(_, seq, part, verdict, text, crc32):
    with suppress(ValueError):
        return PartResult.from_json(text)


def never_anew(_, __, what_happened):
    raise journal.StorageError(what_happened)


GUARDS = {
    "time stamps, with a software trigger": Guard(
        stub(acquisition._SoftwareTriggered, "_is_earlier", False), ("stray_frames",), ANOTHERS
    ),
    "time stamps, against a camera that runs behind": Guard(
        stub(acquisition._SoftwareTriggered, "_is_earlier", False), ("fall_behind", "stray_frames"), ANOTHERS
    ),
    "time stamps, with a hardware trigger": Guard(
        wrap(Stream, "describe", timed_by_arrival), ("late_pulses", "slow_cable"), ANOTHERS, HARDWARE
    ),
    "steps of the camera's clock": Guard(
        wrap(CameraClock, "latched", blind_to_steps),
        ("step_camera_clock",),
        STUCK,
        HARDWARE,
        parts_a_fault=50,
    ),
    "no clock: the transfer time": Guard(
        wrap(Stream, "describe", timed_by_arrival),
        ("stray_frames", "break_wire"),
        ANOTHERS,
        HARDWARE,
        NO_CLOCK,
        2,
    ),
    "no clock: the wait for a second frame": Guard(
        patch.object(acquisition._SoftwareTriggered, "_confirm_alone", never_waits),
        ("stray_frames", "pause_camera_process", "slow_registers"),
        ANOTHERS,
        make=NO_CLOCK,
        parts_a_fault=2,
    ),
    "no clock: test frames after a missing one": Guard(
        stub(acquisition._Triggered, "_count"), ("slow_cable",), ANOTHERS, HARDWARE, NO_CLOCK
    ),
    "no clock: the dark test frame": Guard(
        patch.object(proof, "level_of", lambda _: 0), ("fall_behind",), ANOTHERS, make=NO_CLOCK
    ),
    "no clock: a test frame that was not darkened": Guard(
        wrap(proof.Proof, "__init__", content_with_no_darkening),
        ("fall_behind", "stray_frames"),
        ANOTHERS,
        HARDWARE,
        replace(NO_CLOCK, ignores_triggers_when_busy=True),
        parts_a_fault=20,
    ),
    "no clock: a window for a refused part": Guard(
        wrap(Handshake, "triggered", no_window_if_refused),
        ("fall_behind", "damage_model"),
        ANOTHERS,
        HARDWARE,
        NO_CLOCK,
        10,
    ),
    "fresh pixels": Guard(stub(Freshness, "is_fresh", True), ("freeze_camera",), STALE),
    "fresh pixels, in half a frame": Guard(
        stub(Freshness, "is_fresh", True), ("freeze_half",), STALE, HARDWARE
    ),
    "the frame after a lost one": Guard(
        wrap(Stream, "check", without_memory_of_a_loss), ("freeze_camera", "drop_frames"), STALE, HARDWARE
    ),
    "one station to a name": Guard(stub(Claim, "hear", False), ("start_namesake",), "not in the journal"),
    "repeated triggers": Guard(stub(Handshake, "_is_repeat", False), ("repeat_trigger",), ANOTHERS),
    "triggers that were held up": Guard(stub(StallDetector, "held_up_s", 0), ("freeze_broker",), ANOTHERS),
    "the alarm for one part in view": Guard(stub(alarms, "show_the_same", False), ("jam",), "missing alarm"),
    "the alarm for a run of rejects": Guard(stub(alarms.Alarms, "observe"), ("bad_batch",), "missing alarm"),
    "the id as the PLC sent it": Guard(
        wrap(plant, "parse_trigger", lambda parse, payload: replace(parse(payload), padded=None)),
        (),
        STUCK,
        parts_a_fault=10**9,
    ),
    "the last seq, in its own file": Guard(
        stub(SeqMark, "raise_to"), ("move_journal_aside", "lose_log", "kill_broker"), TWICE, TriggerMode.FREE
    ),
    "the last seq, at the broker": Guard(stub(plant.MqttPlant, "_mark"), ("restore_folder",), TWICE),
    "a new journal for a damaged one": Guard(
        wrap(journal.Journal, "_start_anew", never_anew), ("zero_page",), STUCK, parts_a_fault=50
    ),
    "the rescue of what can be read": Guard(
        stub(Rescue, "results", []), ("zero_page",), "result was lost", triggers=800, parts_a_fault=50
    ),
    "the checksum of each result": Guard(
        wrap(journal, "from_row", unchecked), ("flip_bit",), "altered", parts_a_fault=10
    ),
    "the watch on the journal's file": Guard(
        stub(journal.Journal, "_is_tampered_with", False), ("delete_journal",), "unnoticed"
    ),
    "resending only what was asked for": Guard(
        wrap(Outbox, "__init__", one_resend_range), ("ask_for_two_ranges",), "unasked"
    ),
    "the broker's Receive Maximum": Guard(
        wrap(Window, "__init__", lambda init, window, _: init(window, 65535)),
        ("freeze_broker",),
        "Receive Maximum",
    ),
    "learning how frames are numbered": Guard(
        wrap(FrameCounter, "lost_before", every_gap_counts),
        (),
        STUCK,
        make=replace(GIGE, skips_ids=True),
        parts_a_fault=10**9,
    ),
    "test frames after a stall": Guard(
        stub(acquisition._Triggered, "_count"), ("stall_stream",), STUCK, HARDWARE, parts_a_fault=50
    ),
    "the fit of the model": Guard(
        patch.multiple(Readiness, match=lambda *_: None, inspected=lambda *_: None),
        ("misfit_model",),
        "does not fit",
    ),
    "Modbus: the last counter, after a restart": Guard(
        stub(ModbusPlant, "_remember"),
        ("kill_daemon",),
        ANOTHERS,
        parts_a_fault=40,
        triggers=800,
        over_modbus=True,
    ),
    "Modbus: no old pass for a PLC that returns": Guard(
        stub(ModbusPlant, "_may_be_for_another_part", False),
        ("restart_plc",),
        "not in the journal",
        parts_a_fault=20,
        triggers=400,
        over_modbus=True,
    ),
    "Modbus: triggers that were held up": Guard(
        stub(StallDetector, "held_up_s", 0), ("pause_daemon",), ANOTHERS, triggers=800, over_modbus=True
    ),
}
