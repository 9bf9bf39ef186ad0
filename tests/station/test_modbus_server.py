"""The real Modbus server under clients that misbehave. The test stands in for the core."""

import itertools
import socket
import struct
import time
from contextlib import ExitStack, closing, suppress
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from rig import free_port, wait_for
from rig.modbus import Connection, Refused, framed
from tilewatch.plant.modbus.plant import ModbusPlant
from tilewatch.plant.modbus.server import MAX_CLIENTS, Server
from tilewatch.plant.modbus.settings import ModbusSettings
from tilewatch.records.plant import Triggered

READ_ALL = framed(struct.pack(">BHH", 3, 0, 109))


@pytest.fixture
def served(tmp_path, caplog):
    heard = []
    modbus = ModbusSettings(port=free_port(), allow="127.0.0.1, 127.0.1.0/24")
    plant = ModbusPlant(["default"], tmp_path, heard.append, time.monotonic)
    with ExitStack() as stack:
        server = stack.enter_context(closing(Server(modbus, plant, lambda: True)))
        wait_for(lambda: heard)
        yield SimpleNamespace(
            plant=plant,
            connect=lambda source="127.0.0.1": stack.enter_context(closing(Connection(modbus.port, source))),
            triggers=lambda: [item.event for item in heard if isinstance(item.event, Triggered)],
        )
        assert server.is_progressing()
    assert not [record for record in caplog.get_records("call") if record.levelname == "ERROR"]


def test_it_listens_on_loopback_unless_told_otherwise():
    assert ModbusSettings().address == "127.0.0.1:502"


def test_only_listed_clients_are_heard(served, caplog):
    for _ in range(3):
        with pytest.raises(ConnectionError):
            served.connect("127.0.2.1").trigger(1)
    served.connect("127.0.1.9").trigger(2)
    assert [event.trigger.n for event in served.triggers()] == [2]
    assert served.plant.refused["not_allowed"] == 3
    assert caplog.text.count("127.0.2.1: `modbus.allow`") == 1


def test_each_function_and_each_refusal(served):
    plc = served.connect()
    assert plc.request(bytes.fromhex("06 0000 0009")) == bytes.fromhex("06 0000 0009")
    assert plc.request(bytes.fromhex("17 0000 0001 0000 0001 02 000a")) == bytes.fromhex("17 02 000a")
    refusals = {
        "04 0064 0001": 1,  # input registers
        "08 0004 0000": 1,  # "listen only"
        "03 0064 000a": 2,  # past the last register
        "06 0065 0001": 2,  # the station's own
        "10 0029 0002 04 0001 0001": 2,  # past the id
        "03 0000 0000": 3,
        "10 0000 0002 02 0001": 3,
        "06 0000": 3,
    }
    for request, code in refusals.items():
        with pytest.raises(Refused, match=str(code)):
            plc.request(bytes.fromhex(request))
    assert plc.read(0, 106) == [10] + [0] * 105
    assert [event.trigger.n for event in served.triggers()] == [9, 10]
    assert served.plant.refused["malformed"] == len(refusals)


def test_every_request_gets_one_response_and_none_sets_an_answer(served):
    client = served.connect()
    fields = st.lists(st.integers(0, 3) | st.integers(0, 130) | st.integers(0, 65535), max_size=6)

    @settings(derandomize=True, deadline=None, max_examples=300, suppress_health_check=list(HealthCheck))
    @given(st.sampled_from([3, 6, 16, 23]) | st.integers(0, 255), fields, st.binary(max_size=9))
    def ask(function, words, tail):
        with suppress(Refused):
            assert client.request(struct.pack(f">B{len(words)}H", function, *words) + tail)[0] == function
        assert client.read(100, 6) == [0] * 6

    ask()


def test_requests_may_come_together_or_in_pieces_and_a_slow_trigger_counts_as_held_up(served):
    plc = served.connect()
    trigger = framed(bytes.fromhex("06 0000 0001"), transaction=2)
    plc.socket.sendall(READ_ALL + trigger[:3])
    assert plc.response()[0] == 1
    served.connect().read(0)
    time.sleep(0.2)
    plc.socket.sendall(trigger[3:] + READ_ALL)
    assert [plc.response()[0] for _ in range(2)] == [2, 1]
    assert served.triggers()[0].held_up_s >= 0.1


def test_bad_slow_and_many_clients_never_shut_the_plc_out(served):
    plc, panel, counters = served.connect(), served.connect("127.0.1.1"), itertools.count(1)
    plc.trigger(next(counters))
    panel.read(0)
    for junk in (b"GET / HTTP/1.1\r\n\r\n", bytes.fromhex("0001 0000 ffff 01 03"), bytes(12)):
        (stranger := served.connect()).socket.sendall(junk)
        with pytest.raises(ConnectionError):
            stranger.response()
    deaf = served.connect()
    deaf.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
    deaf.socket.sendall(READ_ALL * 2000)
    crowd = []
    for number in range(4 * MAX_CLIENTS):
        crowd.append(client := served.connect())
        client.read(0) if number % 2 else client.socket.sendall(READ_ALL[:5])
    plc.trigger(next(counters))
    served.connect().trigger(next(counters))
    assert panel.read(0) == [3]
    with pytest.raises(ConnectionError):
        crowd[0].response()
    assert len(served.triggers()) == 3
