"""What the registers show, on a clock that the test moves."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rig.modbus import ANSWER, READY, id_words, verdict_in
from tilewatch.plant.guards import MAX_BURST
from tilewatch.plant.modbus.plant import Client, ModbusPlant, Refusal
from tilewatch.plant.modbus.registers import part_id
from tilewatch.records import FrameResult, ModelId, Reason, Verdict
from tilewatch.records.parts import PartResult, Trigger
from tilewatch.records.plant import Triggered
from tilewatch.records.status import Condition, RecordingUse, State, Status

NOTHING = [0] * 6


class Bench:
    def __init__(self, folder):
        self.time, self.heard = 0.0, []
        self.plant = ModbusPlant(["default"], folder, self.heard.append, lambda: self.time)
        self.plc = self.connect()

    @property
    def triggers(self):
        return [item.event for item in self.heard if isinstance(item.event, Triggered)]

    def connect(self):
        return Client("plc", self.time, connected_at=self.time)

    def count(self, counter, client=None):
        return self.plant.write(client or self.plc, 0, [counter])

    def judge(self, index=-1, verdict=Verdict.OK, reason=None, score=0.5, seq=1):
        event = self.triggers[index]
        result = PartResult(
            FrameResult(verdict, reason, score=score, time=""), event.trigger, "", "", seq=seq
        )
        return self.plant.answer(result, event.received + 1)

    def answer(self, client=None):
        return self.plant.read(client or self.plc, ANSWER, 6)


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)


def test_only_a_change_of_the_counter_triggers(bench):
    for counter in (0, 65535, 65535, 1, 0, 0, 1, 2):
        bench.count(counter)
    assert [(e.trigger.n, e.is_repeat) for e in bench.triggers] == [(65535, 0), (1, 0), (1, 1), (2, 0)]


def test_a_new_counter_never_stands_beside_an_old_code(bench):
    bench.count(1)
    bench.judge(verdict=Verdict.REJECT, reason=Reason.DEFECT, score=1e9, seq=2**32 + 70_000)
    assert verdict_in(bench.answer()) == {"n": 1, "code": 2, "reason": 1, "seq": 70_000, "score": 65535}
    bench.count(2)
    assert bench.answer() == NOTHING
    bench.count(0)
    bench.judge()
    assert bench.answer() == [2, 1, 0, 0, 1, 50]


def test_a_verdict_that_is_late_or_overtaken_is_never_shown(bench):
    for counter in (1, 2, 1):
        bench.count(counter)
    assert bench.judge(0) is bench.judge(1) is None
    bench.time = 1.0
    assert bench.judge(2) is None
    assert bench.answer() == NOTHING


def test_a_plc_that_reconnects_gets_its_pass_only_while_it_can_still_be_waiting(bench):
    bench.count(1)
    bench.judge()
    bench.time = 0.9
    bench.count(1, returned := bench.connect())
    assert bench.answer(returned)[:2] == [1, 1]
    bench.time = 2.1
    assert bench.answer(bench.connect())[:2] == [0, 0]
    assert bench.answer()[:2] == [1, 1]


@pytest.mark.parametrize("was_read", [True, False])
def test_a_pass_does_not_serve_a_second_part_under_the_same_counter(bench, was_read):
    bench.count(1)
    bench.judge()
    other = bench.connect()
    if was_read:
        bench.count(1)
        assert bench.answer()[:2] == [1, 1]
    else:
        bench.time = 2.1
    bench.count(1, other)
    assert bench.answer(other)[:2] == [0, 0]
    assert len(bench.triggers) == 1


def test_a_station_whose_core_has_stopped_is_not_ready(bench):
    condition = Condition(State.READY, product="default", model=ModelId("part", "0"))
    bench.plant.announce(Status(condition, "", False, 0, 0, 0, 0, (), {}, RecordingUse(), 65537, ""))
    assert bench.plant.read(bench.plc, READY, 3) == [1, 1, 1]
    bench.time = 3.0
    assert bench.plant.read(bench.plc, READY, 3) == [0, 1, 1]


def test_a_flood_of_triggers_is_refused_and_may_be_tried_again(bench):
    refusals = [bench.count(counter) for counter in range(1, MAX_BURST + 10)]
    assert refusals[-1] is Refusal.TOO_FAST
    assert refusals.count(None) == len(bench.triggers) == pytest.approx(MAX_BURST, abs=1)
    bench.time = 0.05
    assert bench.count(MAX_BURST + 9) is None
    assert bench.triggers[-1].trigger.n == MAX_BURST + 9


@pytest.mark.parametrize(
    ("content", "text"),
    [
        (b"", None),
        (b" " * 64, None),
        (b"  A 17  ", "A 17"),
        (b"A17\r\n", "A17"),
        (b"A17\0of a longer id", "A17"),
        (b"x" * 64, "x" * 64),
        (b"Geh\xe4use\x1b1", r"Geh\xe4use\x1b1"),
    ],
)
def test_part_ids_as_plcs_write_them(content, text):
    assert part_id(id_words(content)) == text


@settings(derandomize=True, deadline=None)
@given(st.binary(max_size=64), st.integers(1, 65535))
def test_any_id_is_printable_and_survives_the_journal(content, n):
    trigger = Trigger(part_id(id_words(content)), n)
    result = PartResult(FrameResult(Verdict.OK, None, time=""), trigger, "line1", "default")
    assert trigger.part is None or trigger.part.isprintable()
    assert PartResult.from_json(result.to_json()).trigger == trigger
