"""A whole station under a PLC that speaks Modbus TCP. mbpoll is a client that we did not write."""

import re
import shutil
import signal
import socket
import subprocess
import time
from contextlib import suppress

import pytest

from program import tilewatch
from rig import free_port, wait_for
from rig.modbus import ANSWER, HEARTBEAT, PRODUCT_IN_FORCE, READY, Connection, id_words, verdict_in
from rig.plant import OK, REJECT, UNDECIDED
from tilewatch.plant.mqtt.claim import seq_mark
from tilewatch.records import Reason


@pytest.fixture
def port(station):
    station.configure(modbus={"port": (port := free_port())}, camera={"trigger": "modbus"})
    return port


@pytest.fixture
def connect(port):
    """Waits until the station is ready."""
    connections = []

    def ready():
        with suppress(ConnectionRefusedError):
            connections.append(connection := Connection(port))
            wait_for(lambda: connection.read(READY) == [1])
            return connection

    yield lambda: wait_for(ready)
    for connection in connections:
        connection.close()


def mbpoll(port, address, *values, count=1, unit=1):
    """Writes the values, or reads so many registers. Each call is a connection of its own."""
    options = f"-m tcp -p {port} -a {unit} -0 -1 -o 10 -r {address}" + ("" if values else f" -c {count}")
    command = ["mbpoll", *options.split(), "127.0.0.1", *map(str, values)]
    said = subprocess.run(command, capture_output=True, text=True)
    if said.returncode:
        return said.stderr
    return [int(word) for word in re.findall(r"^\[\d+\]:\s+(\d+)", said.stdout, re.MULTILINE)]


def test_mbpoll_triggers_parts_and_the_mes_gets_their_results(start, station, port, plant, camera, scenes):
    start()
    assert mbpoll(port, ANSWER, count=7) == [0, 0, 0, 0, 0, 0, 1]
    for n, scene, code, unit in ((65535, scenes.scratched, REJECT, 1), (1, scenes.good, OK, 255)):
        camera.show(scene)
        mbpoll(port, 10, *id_words(f"Gehäuse {n}  "))
        mbpoll(port, 0, n, unit=unit)
        wait_for(lambda n=n: mbpoll(port, ANSWER) == [n])
        verdict = verdict_in(mbpoll(port, ANSWER, count=6, unit=unit))
        result = plant.result(verdict)
        assert (verdict["code"], verdict["reason"]) == (code, int(code == REJECT))
        assert (result["part"], result["n"], result["verdict_in_time"]) == (f"Gehäuse {n}", n, True)
        assert verdict["score"] == pytest.approx(100 * result["score"], abs=0.6)
    assert "Illegal data address" in mbpoll(port, ANSWER, 7, 1)

    plant.trigger("over MQTT")
    assert plant.status(lambda status: status["counts"]["malformed"] == 2)["last_seq"] == 2
    assert not plant.heard["verdict"]
    assert "triggered over Modbus" in station.log.read_text()


def test_no_pass_outlives_a_restart_even_if_its_counter_is_written_again(station, broker, connect, camera):
    broker.kill()
    station.start(mqtt={"enabled": False})
    plc = connect()
    assert plc.ask(7)["code"] == OK
    camera.set("transfer_ms", 5000)
    plc.trigger(8, "in progress")
    station.kill()
    camera.clear("transfer_ms")
    station.start()
    plc = connect()
    assert plc.read(0, 106) == [0] * 106
    assert plc.ask(8)["reason"] == Reason.REPEATED_TRIGGER
    assert plc.ask(9)["code"] == OK
    assert [(record["part"], record["n"]) for record in station.journal()] == [
        (None, 7),
        (None, 8),
        (None, 9),
    ]
    assert "broker" not in station.log.read_text()

    camera.set("transfer_ms", 300)
    plc.trigger(10)
    station.process.terminate()
    assert plc.verdict(10)["code"] == OK
    assert station.process.wait() == 0


def test_the_counter_opens_a_hardware_window_and_parts_go_on_without_the_broker(
    station, broker, plant, connect, camera
):
    station.start(camera={"trigger": "hardware"}, timing={"window_ms": 1500})
    plc = connect()
    broker.kill()
    plc.trigger(1, "A1")
    time.sleep(0.1)
    camera.pulse()
    assert (verdict := plc.verdict(1))["code"] == OK
    assert plc.read(READY) == [1]
    broker.start()
    assert plant.result(verdict)["part"] == "A1"


def test_a_lost_state_folder_repeats_no_seq_that_only_the_plc_saw(station, broker, plant, connect):
    station.start()
    plc = connect()
    plant.result(plc.ask(1))
    broker.kill()
    unknown_to_broker = plc.ask(2)["seq"]
    station.kill()
    shutil.rmtree(station.state_dir)
    # As a broker with persistence would come back.
    broker.start()
    wait_for(lambda: plant.is_listening)
    plant.publish("check", seq_mark(1), retain=True)
    station.start()
    assert (seq := connect().ask(3)["seq"]) > unknown_to_broker
    assert plant.status(last_seq=seq)["lost"] == [[1, seq - 1]]


def test_products_change_by_number(station, small_model, plant, connect):
    products = {name: {"model": small_model} for name in ("bracket", "flange")}
    station.start(model=None, products=products)
    plc = connect()
    assert plc.read(PRODUCT_IN_FORCE) == [1]
    plc.write(1, 2)
    wait_for(lambda: plc.read(READY, 3)[::2] == [1, 2])
    assert plant.result(plc.ask(1, product=2))["product"] == "flange"

    assert plant.command("change_product", product="bracket")["ok"]
    assert plc.read(READY, 3)[::2] == [0, 1]
    plc.write(0, 2)
    assert plc.verdict(2)["reason"] == Reason.CHANGING_PRODUCT
    wait_for(lambda: plc.read(READY, 3)[::2] == [1, 2])

    plc.write(1, 3)
    assert "number 3" in plant.status(state="fault")["cause"]
    assert plc.ask(3, product=3)["reason"] == Reason.NO_MODEL
    assert plc.read(READY, 3)[::2] == [0, 0]
    plc.write(1, 1)
    wait_for(lambda: plc.read(READY, 3)[::2] == [1, 1])
    assert plc.ask(4, product=1)["code"] == OK


def test_a_trigger_that_waited_for_a_stopped_station_is_undecided(station, connect):
    station.start(mqtt={"enabled": False}, timing={"exposure_start_ms": 500})
    plc = connect()
    heartbeat = plc.read(HEARTBEAT)
    station.process.send_signal(signal.SIGSTOP)
    plc.socket.sendall(bytes.fromhex("0001 0000 0006 01 06 0000 0005"))
    time.sleep(0.8)
    station.process.send_signal(signal.SIGCONT)
    plc.response()
    assert [plc.verdict(5)[field] for field in ("code", "reason")] == [UNDECIDED, Reason.LATE_EXPOSURE]
    wait_for(lambda: plc.read(HEARTBEAT) != heartbeat)


def test_a_port_that_is_taken_is_a_fault_until_it_is_free(station, port, plant, connect):
    with socket.create_server(("127.0.0.1", port)):
        assert re.search(
            "FAILED +modbus: .*its own `modbus.port`", tilewatch("check", station.file, status=1)
        )
        station.start()
        assert "its own `modbus.port`" in plant.status(state="fault")["cause"]
    assert connect().ask(1)["code"] == OK
