"""The station over a real GigE Vision transport, through a vendor's producer."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing

import pytest

from gige import PRODUCER
from gige.camera import SERIAL, GigECamera
from gige.campaign import Campaign
from gige.network import CAMERA_PORT, Network
from program import tilewatch
from rig.camera import is_picture_of
from rig.plant import OK, REJECT
from tilewatch.cameras.gige import GigePath
from tilewatch.cameras.grabber import Grabber
from tilewatch.cameras.settings import CameraSettings

pytestmark = pytest.mark.skipif(
    not PRODUCER or os.geteuid(), reason="It needs root, and a GigE producer in TILEWATCH_GIGE_PRODUCER"
)


@pytest.fixture(autouse=True)
def network():
    with Network() as network:
        yield network


@pytest.fixture
def camera(network, parts):
    with network.camera_side():
        camera = GigECamera(parts.good)
    with closing(camera):
        yield camera


@pytest.fixture
def scenes(parts):
    return parts


def test_no_verdict_is_wrong_through_lost_packets_an_unplug_and_a_kill(
    network, camera, start, station, plant, parts
):
    network.set_mtu(1500)
    start(timing={"deadline_ms": 2500})
    outcome = Campaign(network, camera, station, plant, [(parts.good, OK), (parts.scratched, REJECT)]).run(40)
    assert not outcome.wrong
    assert outcome.verdicts["no fault"]["right"] >= 22
    assert outcome.verdicts["lost packets"]["right"] >= 6 and camera.stream.packets_resent
    assert "stopped answering" in station.log.read_text(), "an unplug is not taken for a hung producer"


class PacketSize:
    """GevSCPSPacketSize, as GenApi offers it."""

    min, max, inc = 220, 9000, 4

    def __init__(self, camera):
        self._camera = camera

    def get_value(self, *_):
        return self._camera.packet_size

    value = property(get_value, lambda self, size: self._camera.write(0xD04, size.to_bytes(4)))


@pytest.mark.parametrize(
    ("host", "switch", "test_packet_loss", "size"),
    [
        (9000, 9000, 0, 9000),
        (9000, 4002, 0, 4000),
        (1500, 9000, 0, 1500),
        (9000, 9000, 1, 1500),
        (1400, 9000, 1, 1400),
    ],
)
def test_the_packet_size_is_the_largest_that_is_known_to_get_through(
    network, camera, host, switch, test_packet_loss, size
):
    """Without the producer, which has a negotiation of its own."""
    network.set_mtu(host, switch)
    camera.stream.test_packet_loss = test_packet_loss
    PacketSize(camera).value = 8000
    GigePath(camera, PacketSize(camera), lambda: None).negotiate()
    assert camera.packet_size == size


def test_a_pulse_gives_a_whole_frame_behind_a_switch_with_a_smaller_mtu(network, camera, parts):
    network.set_mtu(9000, switch=4000)
    settings = CameraSettings(producer=PRODUCER, serial=SERIAL, trigger="hardware", open_timeout_s=30)
    with Grabber(settings) as source, ThreadPoolExecutor() as pool:
        camera.show(parts.scratched)
        frame = pool.submit(source.grab)
        while wait([frame], 0.3).not_done:
            camera.pulse()
        assert is_picture_of(frame.result(), parts.scratched)
        assert source.has_clock and 3000 <= camera.packet_size <= 4000
    assert not camera.is_held, "it is let go without waiting for its heartbeat"


def test_check_names_a_small_mtu_and_lost_packets(network, camera, station):
    network.set_mtu(1500)
    camera.stream.test_packet_loss = 0.01
    output = tilewatch("check", station.configure(camera={"stream_features": {"MaxResendsPerPacket": 5}}))
    assert "Run: sudo ip link set host0 mtu 9000" in output
    assert "a frame has 0.8 MB" in output
    assert "warning  lost packets" in output
    assert f"camera: {SERIAL} gave a 1024×768 frame" in output


def test_a_camera_that_we_did_not_write_runs_freely(network, start, plant, camera):
    camera.close()
    with network.camera_side():
        emulator = subprocess.Popen(["arv-fake-gv-camera-0.8", "-i", CAMERA_PORT, "-s", "ARV1"])
    try:
        features = {"ExposureTime": 10000, "AcquisitionFrameRate": 50, "Width": 1024, "Height": 768}
        start(camera={"serial": "ARV1", "trigger": "free", "features": features})
        inspected = plant.expect("result", lambda result: "inspect" in result["timings_ms"])
    finally:
        emulator.kill()
        emulator.wait()
    assert (inspected["source"], inspected["part"]) == ("ARV1", None)
    assert inspected["verdict"] != "ok", "it shows a test pattern"
