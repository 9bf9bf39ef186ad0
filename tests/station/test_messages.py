import json
import re
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tilewatch.plant.guards import MAX_BURST
from tilewatch.plant.mqtt.gate import Gate
from tilewatch.plant.mqtt.messages import (
    MalformedMessage,
    encode_verdict,
    parse_command,
    parse_trigger,
)
from tilewatch.plant.mqtt.window import Outgoing, Window
from tilewatch.records import FrameResult, Reason
from tilewatch.records.parts import PartResult, Trigger


def verdict_for(trigger, reason=Reason.DEADLINE, seq=1):
    return encode_verdict(PartResult(FrameResult.undecided(reason, ""), trigger, "line1", "default", seq=seq))


@pytest.mark.parametrize(
    ("payload", "trigger"),
    [
        (b"A17", Trigger("A17")),
        (b"0017  \0\0\0", Trigger("0017")),
        (b'{"part":"A17"}\0\0', Trigger("A17")),
        (b'{"part": "A17\\u0000 ", "n": -32768, "lane": 2}', Trigger("A17", -32768)),
        (b'{"part": 17, "n": 0}', Trigger("17", 0)),
        ('\ufeff<b>"Öl/#"</b>\r\n'.encode(), Trigger('<b>"Öl/#"</b>')),
    ],
)
def test_triggers_as_plcs_send_them(payload, trigger):
    assert parse_trigger(payload) == trigger


@pytest.mark.parametrize(
    "payload",
    [
        b"\0\0",
        b"A\0old",
        b"A\nB",
        b"x" * 129,
        b"\xe4",
        b'{"part":"A17"',
        b'{"id":"A17"}',
        b'{"part":true}',
        b'{"part":"\\ud800"}',
        b'{"part":"A","n":1.5}',
        b'{"part":"A","n":true}',
        b'{"part":' + b"[" * 1000,
    ],
)
def test_malformed_triggers(payload):
    with pytest.raises(MalformedMessage):
        parse_trigger(payload)


_VALUES = (
    st.none()
    | st.integers()
    | st.floats()
    | st.text()
    | st.sampled_from(["resend", "change_product", [], {}])
)
_FIELDS = st.dictionaries(
    st.sampled_from(["part", "n", "id", "command", "product", "from_seq", "to_seq"]), _VALUES
)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.binary() | _FIELDS.map(lambda fields: json.dumps(fields).encode()))
def test_any_payload_is_refused_or_echoed_faithfully(payload):
    with suppress(MalformedMessage):
        parse_command(payload)
    with suppress(MalformedMessage):
        trigger = parse_trigger(payload)
        verdict = json.loads(verdict_for(trigger))
        assert (verdict["part"].strip(" "), verdict.get("n")) == (trigger.part, trigger.n)


def test_a_refused_command_keeps_its_id_and_names_the_field():
    with pytest.raises(MalformedMessage, match="from_seq") as refusal:
        parse_command(b'{"id": 7, "command": "resend"}')
    assert refusal.value.command_id == 7


def test_a_verdict_for_a_32_character_id_fits_100_bytes():
    assert len(verdict_for(Trigger("x" * 32, -(2**31)), max(Reason), 2**32 - 1)) <= 100
    assert verdict_for(Trigger("A17"), Reason.NO_PART, 412) == (
        b'{"part":"A17","seq":412,"code":3,"reason":2}'
    )


@pytest.mark.parametrize("part", ["A17", "A17 ", "  Öl 17   "])
def test_the_example_in_the_plc_page_finds_its_verdict(part):
    head, tail = f'{{"part":"{part}",'.encode(), b'"n":5}'
    trigger = parse_trigger(head + tail)
    assert trigger.part == part.strip()
    assert verdict_for(trigger).startswith(head)
    assert verdict_for(trigger).endswith(tail)


def test_messages_wait_for_room_and_verdicts_go_first_but_never_late():
    window = Window(limit=1)
    for ticket, topic in enumerate(["result", "status", "result", "status"]):
        window.add(Outgoing(ticket, topic, b"", retain=topic == "status"))
    sent = [message.ticket for message in window.release(now=0)]
    window.add(Outgoing(4, "verdict", b"", deadline=1))
    window.add(Outgoing(5, "verdict", b"", deadline=3))
    assert not list(window.release(now=0))
    for _ in range(5):
        window.answered()
        sent += [message.ticket for message in window.release(now=2)]
    assert sent == [0, 5, 2, 3]


def test_a_flood_of_triggers_does_not_block_a_command():
    gate = Gate(now=lambda: 0.0)
    admitted = sum(gate.admits("trigger", 10, retained=False) for _ in range(10 * MAX_BURST))
    assert MAX_BURST <= admitted == 10 * MAX_BURST - gate.refused["flooding"] < 10 * MAX_BURST
    assert gate.admits("command", 10, retained=False)


def test_the_plc_page_lists_every_reason():
    page = (Path(__file__).parents[2] / "docs/plc.md").read_text()
    rows = re.findall(r"^\| (\d+) \| `([a-z_]+)` \|", page, re.MULTILINE)
    assert [(int(number), word) for number, word in rows] == [(reason, reason.word) for reason in Reason]
