"""Each kind of fault in benchmarks/fault_campaign.py, once."""

import shutil
import signal
import time
from datetime import UTC, datetime

import psutil
import pytest

from rig import wait_for
from rig.camera import compile_library
from rig.plant import OK, UNDECIDED
from tilewatch.records import Reason


def test_it_starts_without_camera_or_broker(station, plant, camera, broker, judges_rightly):
    camera.unplug()
    broker.kill()
    station.start()
    wait_for(lambda: "fault" in station.log.read_text())
    broker.start()
    plant.status(lambda status: "sees no camera" in status["cause"], state="fault")
    assert plant.ask()["reason"] == Reason.CAMERA_LOST
    camera.plug_in()
    plant.status(state="ready")
    assert judges_rightly()


@pytest.mark.parametrize("fault", ["unplug", "silent unplug", "power cycle", "hang", "crash", "kill"])
def test_a_lost_camera_returns_with_its_settings(start, station, plant, camera, judges_rightly, fault):
    start(camera={"features": {"ExposureTime": 800}})
    camera.clear("started")
    since = len(plant.heard["status"])
    if fault == "silent unplug":
        camera.set("silent")
    strike = {
        "power cycle": camera.plug_in,
        "hang": lambda: camera.set("hang"),
        "crash": lambda: camera.set("crash"),
        "kill": station.kill_camera_process,
    }
    strike.get(fault, camera.unplug)()
    plant.expect("status", since=since, state="fault")
    if "unplug" in fault:
        assert plant.ask()["reason"] == Reason.CAMERA_LOST
        camera.plug_in()
    camera.clear("hang")
    assert plant.status(state="ready")["counts"]["camera_losses"] == 1
    assert camera.exposure_time == 800
    assert judges_rightly()


def test_spoilt_frames_never_shift_verdicts(start, plant, any_camera, judges_rightly):
    camera = any_camera
    camera.set("first_id", 65531)
    start(timing={"deadline_ms": 3000})
    assert judges_rightly()
    assert judges_rightly(), "across the wrap of the frame counter"

    camera.set("incomplete")
    assert plant.ask()["reason"] == Reason.INCOMPLETE_FRAME
    assert judges_rightly()

    camera.set("drop")
    assert plant.ask()["reason"] == Reason.NO_FRAME
    assert judges_rightly()

    camera.stray_frame()
    plant.status(lambda status: status["counts"]["stray_frames"] == 1)
    assert judges_rightly()


def test_an_exposure_that_starts_late_is_undecided(start, plant, camera):
    start(timing={"exposure_start_ms": 100})
    camera.set("register_ms", 300)
    assert plant.ask()["reason"] == Reason.LATE_EXPOSURE


def test_a_camera_that_hangs_on_the_trigger_is_answered_for_by_the_deadline(start, plant, camera):
    start(timing={"deadline_ms": 1500})
    camera.set("hang")
    verdict = plant.ask()
    result = plant.result(verdict)
    assert (verdict["code"], result["verdict_in_time"]) == (UNDECIDED, True)
    # A camera counts as lost only after two seconds of silence, so it is the deadline that answers.
    assert result["reason"] == "deadline"
    assert 0.8 * 1500 <= result["timings_ms"]["total"] < 1500


def test_after_kill_9_the_numbers_go_on_and_no_camera_process_is_left(start, station, plant, camera):
    start()
    assert plant.ask()["seq"] == 1
    _, camera_process = station.processes()
    camera.set("hang")
    time.sleep(0.4)
    station.kill()
    plant.expect("status", state="offline")
    wait_for(lambda: not camera_process.is_running() or camera_process.status() == psutil.STATUS_ZOMBIE)
    camera.clear("hang")
    start()
    assert plant.ask()["seq"] == 2
    plant.expect("result", seq=1)


def test_results_outlast_a_killed_broker_and_a_restart_but_verdicts_do_not(start, station, plant, broker):
    start(camera={"trigger": "free"})
    plant.expect("result")
    broker.kill()
    wait_for(lambda: sum(record["verdict_in_time"] is False for record in station.journal()) >= 12)
    station.kill()
    last_in_outage = station.journal()[-1]["seq"]
    verdicts_before, results_before = len(plant.heard["verdict"]), len(plant.heard["result"])
    broker.start()
    wait_for(lambda: plant.is_listening)
    start()
    plant.expect("result", seq=last_in_outage + 1)

    assert all(verdict["seq"] > last_in_outage for verdict in plant.heard["verdict"][verdicts_before:])
    seqs = [result["seq"] for result in plant.heard["result"][results_before:]]
    assert seqs == list(range(seqs[0], seqs[-1] + 1))
    assert plant.expect("result", seq=last_in_outage - 5)["verdict_in_time"] is False


def test_a_state_folder_from_a_backup_repeats_no_seq(start, station, plant, tmp_path):
    start()
    plant.ask()
    station.stop()
    backup = shutil.copytree(station.state_dir, tmp_path / "backup")
    start()
    assert [plant.result(plant.ask())["seq"] for _ in range(2)] == [2, 3]
    station.kill()
    shutil.rmtree(station.state_dir)
    backup.rename(station.state_dir)
    start()
    assert plant.result(plant.ask("after"))["part"] == "after"
    assert plant.status(sent_seq=4)["lost"] == [[2, 3]]
    reply = plant.command("resend", from_seq=1)
    assert (reply["from_seq"], reply["count"]) == (1, 2)


def test_the_mes_can_ask_for_results_again(start, plant):
    start()
    for _ in range(12):
        plant.ask()
    status = plant.status(sent_seq=12)
    assert (status["first_seq"], status["last_seq"]) == (1, 12)
    since = len(plant.heard["result"])
    reply = plant.command("resend", from_seq=2, to_seq=11)
    assert (reply["ok"], reply["from_seq"], reply["count"]) == (True, 2, 10)
    plant.expect("result", since=since, seq=11)
    plant.result(plant.ask())
    assert [result["seq"] for result in plant.heard["result"][since:]] == [*range(2, 12), 13]


@pytest.mark.parametrize("frozen", ["broker", "daemon"])
def test_a_trigger_that_was_held_up_is_undecided(start, station, plant, broker, judges_rightly, frozen):
    start(timing={"exposure_start_ms": 1500})
    broker.freeze() if frozen == "broker" else station.process.send_signal(signal.SIGSTOP)
    verdict = plant.trigger("long gone")
    time.sleep(2.5)
    broker.thaw() if frozen == "broker" else station.process.send_signal(signal.SIGCONT)
    assert verdict()["code"] == UNDECIDED
    time.sleep(0.3)
    plant.status(state="ready")
    assert judges_rightly()


def test_a_full_disk_gives_undecided_with_seq_0_and_leaves_no_gap(start, station, plant):
    start()
    assert plant.ask()["seq"] == 1
    station.fill_disk()
    verdict = plant.ask()
    assert (verdict["seq"], verdict["code"], verdict["reason"]) == (0, UNDECIDED, Reason.JOURNAL)
    assert "journal.db" in plant.status(state="fault")["cause"]
    station.fill_disk(False)
    plant.status(state="ready")
    verdict = plant.ask()
    assert (verdict["seq"], verdict["code"]) == (2, OK)


def test_a_clock_step_changes_only_the_time_stamps(start, station, plant, tmp_path, judges_rightly):
    station.use_own_clock(compile_library("clock_step", tmp_path))
    start()
    for days in (-400, 400):
        station.step_clock(days * 86400)
        assert judges_rightly()
        stamp = datetime.fromisoformat(plant.result(plant.ask())["time"])
        assert round((stamp - datetime.now(UTC)).total_seconds() / 86400) == days
        assert plant.status()["state"] == "ready"
