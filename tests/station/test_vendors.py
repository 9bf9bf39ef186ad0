"""The station's settings on the GenICam descriptions of real cameras, with memory in place of firmware."""

import os
import re
from pathlib import Path

import pytest
from genicam import genapi

from tilewatch.cameras.features import configure
from tilewatch.cameras.formats import FORMATS, standard_name
from tilewatch.cameras.imaging import read_imaging
from tilewatch.cameras.nodes import choices, find, writable
from tilewatch.cameras.settings import CameraSettings
from tilewatch.daemon.station_file import StationSettings
from tilewatch.errors import CameraError
from tilewatch.support.settings import load_settings

FOLDER = os.environ.get("TILEWATCH_CAMERA_DESCRIPTIONS")
DESCRIPTIONS = sorted(Path(FOLDER).glob("*.xml")) if FOLDER else []
CONFIGS = Path(__file__).parents[2] / "configs"
# Which options a model has, and their limits, are in its firmware. Names, types, selectors and locks remain.
FROM_FIRMWARE = re.compile(r"<(pIsImplemented|pIsAvailable|pMin|pMax|pInc)>[^<]*</\1>")
AUTOMATICS = ("ExposureAuto", "GainAuto", "BalanceWhiteAuto")

pytestmark = pytest.mark.skipif(not FOLDER, reason="TILEWATCH_CAMERA_DESCRIPTIONS names no folder")


class Memory(genapi.AbstractPort):
    def __init__(self):
        super().__init__()
        self.bytes = {}

    def get_access_mode(self):
        return genapi.EAccessMode.RW

    def read(self, address, length):
        return bytes(self.bytes.get(address + n, 0) for n in range(length))

    def write(self, address, data):
        self.bytes.update(enumerate(data, address))


@pytest.fixture(params=DESCRIPTIONS, ids=lambda path: path.stem)
def nodes(request):
    """A camera as a viewer has left it: everything automatic, and every trigger on and delayed."""
    text = request.param.read_text("utf-8", "replace")
    nodes = genapi.NodeMap()
    nodes.load_xml_from_string(FROM_FIRMWARE.sub("", text[text.index("<RegisterDescription") :]))
    nodes.connect(Memory(), "Device")
    leave_untidy(nodes)
    return nodes


def leave_untidy(nodes):
    nodes.PixelFormat.value = "Mono12Packed" if "Mono12Packed" in choices(nodes, "PixelFormat") else "Mono12"
    for name in filter(lambda name: writable(nodes, name), AUTOMATICS):
        nodes.get_node(name).value = "Continuous"
    for selector in choices(nodes, "TriggerSelector"):
        nodes.TriggerSelector.value = selector
        nodes.TriggerMode.value = "On"
        find(nodes, "TriggerDelay").value = 5000


def set_up(nodes, **settings):
    configure(nodes, CameraSettings(producer="vendor.cti", **settings), lambda: None)


@pytest.mark.parametrize("example", ["station.yaml", "station-products.yaml"])
def test_the_example_station_files_work(nodes, example):
    station = load_settings(CONFIGS / example, StationSettings)
    for product in station.catalogue:
        settings = station.camera_for(product)
        configure(nodes, settings, lambda: None)
        imaging = read_imaging(nodes)
        asked = [group["ExposureTime"] for group in settings.features if "ExposureTime" in group][-1]
        assert float(imaging["ExposureTime"]) == pytest.approx(float(asked), rel=0.01)
        assert imaging["PixelFormat"] == "Mono8"
        assert re.fullmatch(
            "Software" if settings.trigger == "mqtt" else "Line[01]", nodes.TriggerSource.value
        )


def test_the_camera_starts_from_a_known_state(nodes, monkeypatch):
    # Some cameras keep a mode for each selector behind one register, so the writes are followed instead.
    modes = dict.fromkeys(choices(nodes, "TriggerSelector"), "On")
    set_value = genapi.IEnumeration.from_string

    def note(node, text):
        set_value(node, text)
        if node.node.name == "TriggerMode":
            modes[nodes.TriggerSelector.value] = text

    monkeypatch.setattr(genapi.IEnumeration, "from_string", note)
    set_up(nodes)
    assert [selector for selector, mode in modes.items() if mode == "On"] == ["FrameStart"]
    assert {nodes.get_node(name).value for name in AUTOMATICS if find(nodes, name)} == {"Off"}
    assert (nodes.TriggerSelector.value, nodes.TriggerMode.value) == ("FrameStart", "On")
    assert find(nodes, "TriggerDelay").value == 0


def test_what_is_asked_for_stays_on(nodes):
    set_up(nodes, features={"ExposureAuto": "Continuous", "TriggerDelay": "200"})
    assert (nodes.ExposureAuto.value, find(nodes, "TriggerDelay").value) == ("Continuous", pytest.approx(200))
    assert "ExposureTime" not in read_imaging(nodes)


def test_a_user_set_does_not_undo_the_trigger_or_the_format(nodes, monkeypatch):
    monkeypatch.setattr("tilewatch.cameras.nodes._COMMAND_S", 0)  # Memory never reports a command as done.
    loads = []

    def load(_):
        if not loads:
            loads.append(1)
            leave_untidy(nodes)
            nodes.TriggerSelector.value, nodes.TriggerMode.value = "FrameStart", "Off"
            nodes.TriggerSource.value = "Line2"

    token = genapi.register(nodes.UserSetLoad.node, load)
    set_up(
        nodes, trigger="hardware", pixel_format="Mono8", features={"UserSetLoad": "1", "ExposureTime": "800"}
    )
    genapi.deregister(token)
    assert loads
    assert (nodes.PixelFormat.value, nodes.TriggerMode.value, nodes.TriggerSource.value) == (
        "Mono8",
        "On",
        "Line2",
    )


def test_every_format_that_both_know_can_be_chosen(nodes):
    offered = [
        name for name in choices(nodes, "PixelFormat") if re.fullmatch("Mono.*|(RGB|BGR)8(Packed)?", name)
    ]
    for name in set(offered) - {"Mono8s", "Mono8Signed"}:
        set_up(nodes, pixel_format=name)
        assert standard_name(nodes.PixelFormat.value) == standard_name(name) in FORMATS


def test_a_misspelt_exposure_is_not_sent_to_the_raw_one(nodes):
    with pytest.raises(CameraError, match=r"nearest it has is ExposureTime\."):
        set_up(nodes, features={"ExposureTim": "800"})
