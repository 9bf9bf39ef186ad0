import json
import re
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tilewatch.plant.mqtt.guards import MAX_BURST, Gate
from tilewatch.plant.mqtt.messages import (
    MalformedMessage,
    Trigger,
    encode_verdict,
    parse_command,
    parse_trigger,
)
from tilewatch.records import FrameResult, Reason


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
        verdict = json.loads(encode_verdict(FrameResult.undecided(Reason.DEADLINE, ""), 1, trigger))
        assert (verdict["part"], verdict.get("n")) == (trigger.part, trigger.n)


def test_a_refused_command_keeps_its_id_and_names_the_field():
    with pytest.raises(MalformedMessage, match="from_seq") as refusal:
        parse_command(b'{"id": 7, "command": "resend"}')
    assert refusal.value.command_id == 7


def test_a_verdict_for_a_32_character_id_fits_100_bytes():
    result = FrameResult.undecided(max(Reason), "")
    assert len(encode_verdict(result, 2**32 - 1, Trigger("x" * 32, -(2**31)))) <= 100
    assert encode_verdict(FrameResult.undecided(Reason.NO_PART, ""), 412, Trigger("A17")) == (
        b'{"part":"A17","seq":412,"code":3,"reason":2}'
    )


def test_a_flood_of_triggers_does_not_block_a_command():
    gate = Gate()
    admitted = sum(gate.admits("trigger", 10, retained=False) for _ in range(10 * MAX_BURST))
    assert MAX_BURST <= admitted == 10 * MAX_BURST - gate.refused["flooding"] < 10 * MAX_BURST
    assert gate.admits("command", 10, retained=False)


def test_the_plc_page_lists_every_reason():
    page = (Path(__file__).parents[2] / "docs/plc.md").read_text()
    rows = re.findall(r"^\| (\d+) \| `([a-z_]+)` \|", page, re.MULTILINE)
    assert [(int(number), word) for number, word in rows] == [(reason, reason.word) for reason in Reason]
