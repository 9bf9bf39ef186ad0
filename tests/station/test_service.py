"""The station as systemd sees it, and the files and commands that set it up."""

import os
import re
import socket
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from program import TILEWATCH, tilewatch
from rig import PATIENCE_S, free_port, wait_for
from tilewatch.daemon.station_file import StationSettings
from tilewatch.errors import ConfigError
from tilewatch.support.settings import load_settings

ROOT = Path(__file__).parents[2]
UNIT = ROOT / "systemd/tilewatch@.service"

# Runs the real program with one function that stops for good once a file appears.
WEDGE = """
import pathlib, sys, threading
from paho.mqtt.client import Client
from tilewatch.cli import main
from tilewatch.vision.inspector import Inspector
owner, name = {"inspection": (Inspector, "inspect"), "network": (Client, "loop")}[sys.argv.pop(1)]
flag, real = pathlib.Path(sys.argv.pop(1)), getattr(owner, name)
stop = threading.Event().wait if owner is Inspector else sys.exit
setattr(owner, name, lambda *arguments: stop() if flag.exists() else real(*arguments))
main()
"""


@pytest.fixture
def systemd(station):
    """A socket of our own in the place of systemd's."""
    name = f"tilewatch-test-{os.getpid()}-{threading.get_ident()}"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind(f"\0{name}")
        listener.settimeout(PATIENCE_S)
        station.environment |= {"NOTIFY_SOCKET": f"@{name}", "WATCHDOG_USEC": "1000000"}
        yield listener


def hear(systemd, line):
    while systemd.recv(4096).decode().strip() != line:
        pass


@pytest.mark.parametrize("wedged", ["inspection", "network"])
def test_the_watchdog_is_fed_only_while_all_makes_progress(systemd, station, plant, tmp_path, wedged):
    station.program = [sys.executable, "-c", WEDGE, wedged, tmp_path / "wedge"]
    station.start(timing={"deadline_ms": 400})
    for line in ("READY=1", "STATUS=ready", "WATCHDOG=1", "WATCHDOG=1"):
        hear(systemd, line)
    (tmp_path / "wedge").touch()
    if wedged == "inspection":
        # A loaded machine may refuse a part before it reaches the inspection.
        wait_for(
            lambda: (
                plant.trigger("A1")
                and any(r["source"] for r in plant.heard["result"] if r["reason"] == "deadline")
            )
        )
    systemd.settimeout(1.5)
    with pytest.raises(TimeoutError):
        for _ in range(100):
            hear(systemd, "WATCHDOG=1")
    assert station.process.poll() is None


def test_under_systemd_state_goes_to_its_directory_and_the_log_has_priorities(
    station, camera, plant, tmp_path
):
    station.log.touch()
    log = station.log.stat()
    station.environment |= {
        "STATE_DIRECTORY": str(tmp_path / "var"),
        "JOURNAL_STREAM": f"{log.st_dev}:{log.st_ino}",
    }
    camera.unplug()
    station.start(state_dir="state")
    plant.status(state="fault")
    assert (tmp_path / "var/journal.db").exists()
    assert not (tmp_path / "state").exists()
    assert "\n<3>fault: test.cti sees no camera" in station.log.read_text()


def test_the_unit_is_valid_and_hardened(tmp_path):
    unit = tmp_path / "tilewatch@line1.service"
    unit.write_text(UNIT.read_text().replace("/opt/tilewatch/bin/tilewatch", sys.executable))
    subprocess.run(["systemd-analyze", "verify", "--recursive-errors=no", unit], check=True)
    report = subprocess.run(
        ["systemd-analyze", "security", "--offline=true", unit], capture_output=True, text=True
    )
    assert float(re.search(r"exposure level for \S+ ([\d.]+)", report.stdout)[1]) <= 3.0
    assert re.search(
        r"^\S+ +AmbientCapabilities= +Service process receives ambient", report.stdout, re.MULTILINE
    )
    assert "CAP_NET_BIND_SERVICE" in re.search("^CapabilityBoundingSet=.*", UNIT.read_text(), re.MULTILINE)[0]


@pytest.mark.parametrize("name", [path.name for path in sorted(ROOT.glob("configs/station*.yaml"))])
def test_each_example_passes_check_once_its_files_exist(
    name, station, camera, broker, small_model, small_set, tmp_path
):
    tilewatch("examples", tmp_path / "examples")
    folder = tmp_path / "examples/configs"
    for link, target in {
        "bracket.tw": small_model,
        "flange.tw": small_model,
        "frames": small_set / "test/good",
    }.items():
        (folder / link).symlink_to(target)
    text = (folder / name).read_text().replace("vendor.cti", str(camera.producer))
    # TLS and passwords have tests of their own.
    text = re.sub(
        r"port: [18]883", f"port: {broker.port}", re.sub(r"\n  (ca_file|username|password_file).*", "", text)
    )
    text = text.replace("port: 502", f"port: {free_port()}")
    (folder / name).write_text(
        text + f"web: {{port: {station.settings['web']['port']}}}\n" * ("\nweb:" not in text)
    )
    checked = tilewatch("check", folder / name)
    assert "judged `ok`" in checked


def test_examples_never_overwrite_an_edited_file(tmp_path):
    tilewatch("examples", tmp_path)
    assert (tmp_path / "systemd" / UNIT.name).read_text() == UNIT.read_text()
    (tmp_path / "configs/station.yaml").write_text("mine")
    tilewatch("examples", tmp_path, status=2)
    assert (tmp_path / "configs/station.yaml").read_text() == "mine"


def test_check_says_how_to_mend_each_failure(station, camera, broker, tmp_path):
    camera.unplug()
    broker.kill()
    (tmp_path / "state").write_text("a file")
    checked = tilewatch("check", station.configure(model="missing.tw", web={"host": "0.0.0.0"}), status=1)
    failures = dict(re.findall(r"FAILED +(\w+): (.*)", checked))
    advice = {
        "disk": "writable `state_dir`",
        "model": "missing.tw",
        "camera": "power and cable",
        "broker": "that it runs",
        "page": "password_file",
    }
    assert {subject: text in failures[subject] for subject, text in advice.items()} == dict.fromkeys(
        advice, True
    )


def test_check_names_the_camera_settings_that_differ_from_the_models(station):
    assert "ok       camera settings" in tilewatch("check", station.file)
    checked = tilewatch("check", station.configure(camera={"features": {"ExposureTime": 800}}))
    assert re.search(r"warning +camera settings: .*: ExposureTime is 800 and was 1000\. ", checked)


def test_check_warns_of_a_damaged_journal_and_a_camera_without_a_clock_and_changes_nothing(station, camera):
    camera.remove_clock()
    station.state_dir.mkdir()
    (station.state_dir / "journal.db").write_bytes(b"not a database" * 100)
    warnings = dict(re.findall(r"warning +(\w+): (.*)", tilewatch("check", station.file)))
    assert ("saves what it can" in warnings["disk"], "no time stamps" in warnings["camera"]) == (True, True)
    assert [path.name for path in station.state_dir.iterdir()] == ["journal.db"]


def test_cameras_lists_what_the_producers_on_the_path_see(camera):
    listed = tilewatch("cameras", env=os.environ | {"GENICAM_GENTL64_PATH": str(camera.folder)})
    assert re.search(r"0042 +tilewatch +Test camera", listed)


def test_the_daemon_loads_nothing_of_the_training_extra():
    code = "import sys, tilewatch.daemon.run; print(*sys.modules)"
    modules = subprocess.check_output([TILEWATCH[0], "-c", code], text=True).split()
    assert not {"tensorflow", "scipy", "sklearn", "tilewatch_training", "harvesters"} & set(modules)


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        (
            "station: a/b\nmodel: m\ncamera: {replay: f}",
            "line 1: `station`: a station's name is part of its topics",
        ),
        (
            "station: a\nmodel: m\ncamera:\n  replay: f\n  triger: free",
            "line 5.*nearest valid key is `trigger`",
        ),
        ("station: a\ncamera: {replay: f}", "either `model`, or `products`"),
        ("station: a\nmodel: m\ncamera: {producer: p, replay: f}", "either `producer`"),
        ("station: a\nmodel: m\ncamera: {producer: p, pixel_format: YUV422}", "Use one of Mono8"),
        (
            "station: a\nmodel: m\ncamera: {replay: f}\nmqtt: {password: x}",
            "nearest valid key is `password_file`",
        ),
        (
            "station: a\nmodel: m\ncamera: {replay: f}\ntiming: {window_ms: 900}",
            "line 4.*under 80% of `deadline_ms`",
        ),
        (
            "station: a\ncamera: {replay: f}\nproducts: {x: {model: m, features: {Gain: 2}}, y: {model: m}}",
            "product y would inherit Gain",
        ),
        ("station: a\nmodel: m\ncamera: {replay: f}\nmodbus: {}", "only one interface may trigger"),
        ("station: a\nmodel: m\ncamera: {replay: f, trigger: Modbus}", "is modbus, but Modbus is off"),
        ("station: a\nmodel: m\ncamera: {replay: f}\nmqtt: {enabled: no}", "is false, but Modbus is off"),
        (
            "station: a\nmodel: m\ncamera: {replay: f, trigger: modbus}\nmodbus: {host: 0.0.0.0}",
            "could pass real parts",
        ),
        (
            "station: a\nmodel: m\ncamera: {replay: f, trigger: modbus}\nmodbus: {allow: [plc]}",
            "line 4: `modbus.allow.0`.*an address or a network",
        ),
    ],
)
def test_mistakes_in_a_station_file_are_named(tmp_path, text, advice):
    (tmp_path / "station.yaml").write_text(text)
    with pytest.raises(ConfigError, match=advice):
        load_settings(tmp_path / "station.yaml", StationSettings)
