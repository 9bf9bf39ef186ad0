"""No part passes on another's picture, through harvesters, whether or not the camera has a clock."""

import time

import pytest

from rig import wait_for
from rig.plant import OK, REJECT, UNDECIDED
from tilewatch.records import Reason


@pytest.fixture
def pulsed(plant, camera):
    """Sends a message and then so many pulses. Gives the reason in the verdict."""

    def pulsed(scene, pulses):
        camera.show(scene)
        verdict = plant.trigger("H")
        plant.command("resend", from_seq=10**9)  # Its reply shows that the window is open.
        time.sleep(0.05)
        for _ in range(pulses):
            camera.pulse()
        return verdict()["reason"]

    return pulsed


def stray_frame_on_the_cable(camera):
    """Returns once it has been exposed."""
    camera.clear("exposed")
    camera.stray_frame()
    wait_for(lambda: camera.is_set("exposed"))


def test_a_stray_frame_on_a_slow_cable_shifts_no_verdict(start, plant, any_camera, scenes, judges_rightly):
    any_camera.set("transfer_ms", 110)
    start()
    stray_frame_on_the_cable(any_camera)
    any_camera.show(scenes.scratched)
    assert plant.ask()["code"] != OK
    assert judges_rightly()
    assert judges_rightly()


def test_a_camera_that_falls_a_frame_behind_passes_nothing(start, plant, any_camera, scenes, judges_rightly):
    start(timing={"deadline_ms": 1000}, camera={"open_timeout_s": 1})
    any_camera.set("behind")
    since, results = len(plant.heard["status"]), []
    for number in range(6):
        any_camera.show(scenes.scratched if number % 2 else scenes.good)
        plant.trigger(f"P{number}")
        results.append(plant.expect("result", part=f"P{number}")["verdict"])
    assert set(results) == {"undecided"}
    plant.expect("status", lambda status: "a frame behind" in (status["cause"] or ""), since, state="fault")
    any_camera.clear("behind")
    plant.status(state="ready")
    wait_for(judges_rightly)


def test_a_pulse_is_the_parts_only_if_it_is_alone_in_the_window(start, plant, any_camera, scenes, pulsed):
    start(camera={"trigger": "hardware"}, timing={"window_ms": 1000})
    any_camera.pulse()
    plant.status(lambda status: status["counts"]["stray_frames"] == 1)
    assert pulsed(scenes.scratched, pulses=1) == Reason.DEFECT
    assert pulsed(scenes.good, pulses=0) == Reason.NO_FRAME
    assert pulsed(scenes.good, pulses=1) == 0
    any_camera.set("drop")
    assert pulsed(scenes.scratched, pulses=1) == Reason.NO_FRAME
    if not any_camera.is_set("no_stamps"):
        # A camera without a clock has been tested meanwhile, which gave frames to compare with.
        assert pulsed(scenes.good, pulses=1) == Reason.AMBIGUOUS_FRAME
    assert pulsed(scenes.good, pulses=1) == 0
    assert pulsed(scenes.good, pulses=2) == Reason.AMBIGUOUS_FRAME


def test_a_missed_pulse_costs_one_part_on_a_camera_that_must_be_restarted(start, camera, scenes, pulsed):
    camera.remove_clock()
    camera.set("restart_ms", 250)
    camera.set("locks_source")
    start(camera={"trigger": "hardware"}, timing={"window_ms": 1000})
    assert pulsed(scenes.good, pulses=0) == Reason.NO_FRAME
    assert pulsed(scenes.good, pulses=1) == 0


def test_a_frame_that_outlasts_its_window_is_not_the_next_parts(start, any_camera, scenes, pulsed):
    start(camera={"trigger": "hardware"}, timing={"window_ms": 1000})
    any_camera.set("outlast")
    any_camera.set("slow_once_ms", 1500)
    assert pulsed(scenes.good, pulses=1) == Reason.NO_FRAME
    assert pulsed(scenes.scratched, pulses=0) == Reason.NO_FRAME
    assert pulsed(scenes.scratched, pulses=1) == Reason.DEFECT


def test_a_frame_exposed_before_the_message_is_not_the_parts(start, any_camera, scenes, pulsed):
    any_camera.set("transfer_ms", 400)
    start(camera={"trigger": "hardware"}, timing={"window_ms": 1000})
    stray_frame_on_the_cable(any_camera)
    time.sleep(0.2)
    assert pulsed(scenes.scratched, pulses=0) in (Reason.NO_FRAME, Reason.AMBIGUOUS_FRAME)


@pytest.mark.parametrize("fault", ["frozen", "half_frozen"])
def test_pixels_that_were_not_freshly_exposed_are_undecided(start, plant, camera, judges_rightly, fault):
    start()
    camera.set(fault)
    assert plant.ask()["code"] == OK, "the frame that it freezes on"
    verdicts = [plant.ask() for _ in range(5)]
    assert (verdicts[0]["reason"], {v["code"] for v in verdicts}) == (Reason.STALE_FRAME, {UNDECIDED})
    assert "repeats pixels" in plant.status(state="fault")["cause"]
    camera.clear(fault)
    plant.status(state="ready")
    assert judges_rightly()


def test_a_counter_that_skips_at_each_trigger_does_no_harm(start, plant, any_camera, judges_rightly):
    any_camera.set("skip_ids")
    start()
    assert judges_rightly()
    assert judges_rightly()
    assert plant.status()["counts"]["dropped_frames"] == 0


def test_a_step_of_the_cameras_clock_costs_at_most_one_part(start, plant, camera, judges_rightly):
    start()
    for step_ms in (-5000, 60_000):
        camera.set("clock_step_ms", step_ms)
        assert plant.ask()["reason"] in (0, Reason.AMBIGUOUS_FRAME)
        assert judges_rightly()


def test_a_stalled_stream_is_a_fault_until_it_delivers(start, plant, camera):
    start(timing={"deadline_ms": 500}, camera={"open_timeout_s": 1})
    camera.set("stall")
    for part in "ABC":
        plant.trigger(part)
        plant.expect("result", part=part, verdict="undecided")
    assert "sends no frames" in plant.status(state="fault")["cause"]
    camera.clear("stall")
    plant.status(state="ready")


def test_a_trigger_that_is_delivered_twice_is_not_judged_by_the_next_part(start, plant, camera, scenes):
    start()
    for scene, count in ((scenes.scratched, 1), (scenes.good, 2)):
        camera.show(scene)
        plant.publish("trigger", '{"part":"A17 ","n":5}')
        wait_for(lambda count=count: len(plant.heard["verdict"]) == count)
    assert [(v["part"], v["code"], v["reason"]) for v in plant.heard["verdict"]] == [
        ("A17 ", REJECT, Reason.DEFECT),
        ("A17 ", UNDECIDED, Reason.REPEATED_TRIGGER),
    ]
    assert plant.expect("result", seq=1)["part"] == "A17"


def test_one_part_under_many_ids_and_a_run_of_rejects_raise_alarms(start, plant, camera, scenes):
    def alarms_after(scene, parts):
        camera.show(scene)
        for part in parts:
            plant.ask(part)
        return [alarm["check"] for alarm in plant.status()["alarms"]]

    start()
    assert alarms_after(scenes.good, "ABCDE") == ["same_picture"]
    assert "stuck in view" in plant.heard["status"][-1]["cause"]
    assert alarms_after(scenes.scratched, "FFFFF") == ["rejects"]
    assert alarms_after(scenes.good, "G") == []
