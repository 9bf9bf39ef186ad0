"""Sets up the tests' simulated line for a benchmark: real mosquitto and harvesters, on loopback."""

import sys
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from types import SimpleNamespace

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from gige import PRODUCER
from gige.camera import GigECamera
from gige.campaign import Campaign
from gige.network import Network
from rig import CHROMIUM, wait_for
from rig.broker import Broker
from rig.camera import SimulatedCamera, compile_library
from rig.damage import flip_bit_in, zero_page_with
from rig.modbus import Connection, ModbusPlant, framed
from rig.plant import OK, REJECT, Plant
from rig.station import Station

__all__ = [
    "CHROMIUM",
    "OK",
    "REJECT",
    "Campaign",
    "Connection",
    "Station",
    "compile_library",
    "flip_bit_in",
    "framed",
    "gige_line",
    "simulated_line",
    "time_parts",
    "wait_for",
    "zero_page_with",
]


@contextmanager
def simulated_line(model, camera=None, protocol="mqtt"):
    """Yields the folder, camera, broker, plant and station. The station is not yet started."""
    with ExitStack() as stack:
        # /tmp may be in memory, which would flatter the journal and the recording.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/var/tmp")))
        camera = camera or SimulatedCamera(compile_library("producer", folder), folder / "camera")
        broker = Broker(folder)
        stack.callback(broker.kill)
        broker.start()
        plant = {"mqtt": Plant, "modbus": ModbusPlant}[protocol](broker.port)
        stack.callback(plant.close)
        station = Station(folder, Path(model).absolute(), camera, broker)
        stack.callback(station.kill)
        if protocol == "modbus":
            station.configure(modbus={"port": plant.port}, camera={"trigger": protocol})
        yield SimpleNamespace(
            folder=folder, camera=camera, broker=broker, plant=plant, station=station, protocol=protocol
        )


@contextmanager
def gige_line(model, pixels, mtu):
    """A simulated line with a GigE camera that shows `pixels`, and its `network`."""
    if not PRODUCER:
        sys.exit("Set TILEWATCH_GIGE_PRODUCER to the .cti file of a vendor's GigE producer.")
    with Network() as network:
        network.set_mtu(mtu)
        with network.camera_side():
            camera = GigECamera(pixels)
        with closing(camera), simulated_line(model, camera) as line:
            yield SimpleNamespace(network=network, **vars(line))


def time_parts(line, scenes, count, per_second=10):
    """Milliseconds from trigger to verdict as the PLC sees them, and each part's record."""
    start, times_ms, verdicts = time.monotonic(), [], []
    for number in range(count):
        line.camera.show(scenes[number % len(scenes)])
        time.sleep(max(0, start + number / per_second - time.monotonic()))
        sent = time.monotonic()
        verdicts.append(line.plant.ask(f"P{number}"))
        times_ms.append(1000 * (verdicts[-1]["arrived"] - sent))
    records = [line.plant.result(verdict) for verdict in verdicts]
    if unscored := [record for record in records if record["score"] is None]:
        sys.exit(
            f"{len(unscored)} parts were not inspected, so the times mean nothing: {unscored[0]['detail']}"
        )
    return times_ms, records
