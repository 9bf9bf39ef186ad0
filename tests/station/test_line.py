"""From a trigger at mosquitto, through harvesters, to a verdict."""

import json
import signal
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path
from urllib.request import urlopen

import pytest

from program import tilewatch
from rig import wait_for
from rig.camera import SimulatedCamera, is_picture_of
from rig.plant import OK, REJECT, Plant
from rig.station import Station
from tilewatch import Inspector
from tilewatch.dataset.images import find_images, read_image, write_image
from tilewatch.records import Reason
from tilewatch_training.simulator import Flaw, Scene, render


def test_full_frames_get_the_right_verdicts_and_the_inspectors_scores(
    start, station, plant, camera, full_model
):
    good = render(Scene(seed=901))
    scratched = render(Scene(seed=902, flaws=(Flaw("scratch"),)))
    assert good.pixels.shape == (3000, 4096)
    scenes = [camera.prepare(frame.pixels, "Mono12p") for frame in (good, scratched)]
    start(model=full_model, camera={"pixel_format": "Mono12p", "serial": "0042"}, recording={"keep": "all"})
    verdicts = []
    for part, scene in zip(("A17", "A18"), scenes, strict=True):
        camera.show(scene)
        verdicts.append(plant.ask(part))

    assert [(v["part"], v["seq"], v["code"], v["reason"]) for v in verdicts] == [
        ("A17", 1, OK, 0),
        ("A18", 2, REJECT, Reason.DEFECT),
    ]
    plant.status(lambda status: status["recording"]["frames"] == 2)
    kept = [read_image(path) for path in find_images(station.state_dir)]
    with Inspector.load(full_model) as inspector:
        for verdict, pixels, frame in zip(verdicts, kept, (good, scratched), strict=True):
            assert is_picture_of(pixels, frame.pixels)
            result, expected = plant.result(verdict), inspector.inspect(pixels).to_record()
            for field in ("verdict", "reason", "score", "defects", "lighting", "model"):
                assert result[field] == expected[field]
            assert (result["source"], result["station"], result["verdict_in_time"]) == ("0042", "line1", True)
    assert station.journal() == [
        {k: v for k, v in r.items() if k != "arrived"} for r in plant.heard["result"]
    ]


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_a_part_seen_again_is_inspected_again_and_retained_messages_are_not_obeyed(
    start, plant, camera, scenes, protocol
):
    plant.publish("trigger", "stale", retain=True)
    plant.publish("command", {"id": 1, "command": "change_product", "product": "stale"}, retain=True)
    start(mqtt={"protocol": protocol})
    # As a Siemens PLC sends it: the bare id, padded, with the retain flag.
    plant.publish("trigger", b"A1\0\0\0", retain=True)
    first = plant.expect("verdict")
    assert (first["part"], first["code"], "n" in first) == ("A1", OK, False)
    camera.show(scenes.scratched)
    assert plant.ask("A1")["code"] == REJECT
    assert len(plant.heard["verdict"]) == 2
    assert plant.status()["counts"]["retained"] == 2


def test_bad_messages_are_counted_and_the_station_carries_on(start, plant):
    start()
    for payload in (b"", b"{", b"\xff\xfe", b'{"part":null}', b"x" * 5000, b"x" * 3_000_000):
        plant.publish("trigger", payload)
    assert "change_product" in plant.command("dance")["error"]
    assert plant.ask()["code"] == OK
    counts = plant.status()["counts"]
    assert (counts["malformed"], counts["oversized"], len(plant.heard["verdict"])) == (5, 1, 1)


def test_a_flood_is_answered_or_refused_and_never_answered_twice(start, plant):
    start()
    for number in range(900):
        plant.publish("trigger", f"F{number}")
    counts = plant.status(lambda status: status["counts"]["flooding"] + status["last_seq"] == 900)["counts"]
    wait_for(lambda: len(plant.heard["verdict"]) == 900 - counts["flooding"])
    verdicts = list(plant.heard["verdict"])
    assert len({verdict["part"] for verdict in verdicts}) == len(verdicts)
    assert Reason.OVERLOAD in {verdict["reason"] for verdict in verdicts}
    assert plant.ask()["code"] == OK


def test_free_running_frames_have_no_part_and_triggers_are_undecided(start, plant):
    start(camera={"trigger": "free"})
    assert plant.expect("verdict", code=OK)["part"] is None
    assert plant.ask()["reason"] == Reason.FREE_RUNNING


def test_frames_from_viky_do_not_fit_the_model_and_are_undecided(station, plant):
    viky = Path(find_spec("genicam").origin).with_name("viky.cti")
    station.start(camera={"producer": viky, "serial": "1", "pixel_format": "Mono8", "trigger": "free"})
    result = plant.expect("result")
    assert (result["verdict"], result["reason"], result["source"]) == ("undecided", "frame_mismatch", "1")


def test_a_replay_keeps_off_the_real_topics_and_scores_as_the_replay_command_does(
    station, plant, broker, parts, tmp_path, small_model
):
    write_image(tmp_path / "frames/1.png", parts.good)
    write_image(tmp_path / "frames/2.png", parts.scratched)
    replay_plant = Plant(broker.port, "tilewatch-replay/line1")
    station.start(camera={"producer": None, "replay": "frames"})
    replay_plant.status(state="ready")
    results = [replay_plant.result(replay_plant.ask()) for _ in range(2)]
    replay_plant.close()
    assert [(result["verdict"], result["replay"]) for result in results] == [("ok", True), ("reject", True)]
    assert not any(plant.heard.values())

    tilewatch("replay", small_model, tmp_path / "frames", "--jsonl", tmp_path / "out.jsonl")
    replayed = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    assert [(r["source"], r["score"]) for r in replayed] == [(r["source"], r["score"]) for r in results]


@pytest.fixture
def other(station, broker, producer_library, parts, small_model, tmp_path):
    """A second station, not yet started, whose camera sees a scratched part."""
    (folder := tmp_path / "second").mkdir()
    camera = SimulatedCamera(producer_library, folder / "camera")
    camera.show(camera.prepare(parts.scratched))
    other = Station(folder, small_model, camera, broker)
    other.configure(timing=station.settings["timing"])
    yield other
    other.kill()


def test_two_stations_share_a_broker(start, plant, broker, other):
    with closing(Plant(broker.port, "tilewatch/line2")) as other_plant:
        other.start(station="line2")
        start()
        other_plant.status(state="ready")
        assert [(plant.ask()["code"], other_plant.ask()["code"]) for _ in range(2)] == [(OK, REJECT)] * 2
        assert len(plant.heard["verdict"]) == len(other_plant.heard["verdict"]) == 2


def test_a_second_station_of_one_name_neither_answers_nor_displaces_the_first(start, station, plant, other):
    cause = "Another station has this name"
    start()
    since = len(plant.heard["status"])
    assert f"FAILED   broker: {cause}" in tilewatch("check", other.file, status=1)
    other.start()
    wait_for(lambda: f"fault: {cause}" in other.log.read_text() and "page is at" in other.log.read_text())
    with urlopen(f"{other.url}api/live") as page:
        assert str(station.state_dir) in json.load(page)["status"]["cause"]
    assert [plant.ask()["code"] for _ in range(3)] == [OK] * 3
    assert {status["state"] for status in plant.heard["status"][since:]} == {"ready"}

    station.kill()
    start()
    assert (plant.ask()["code"], len(plant.heard["verdict"]), other.journal()) == (OK, 4, [])


def test_sigterm_finishes_the_part_in_progress(start, station, plant, camera):
    start()
    camera.set("transfer_ms", 1500)
    in_progress = plant.trigger("last")
    plant.command("resend", from_seq=10**9)  # Its reply shows that the trigger has arrived.
    station.process.send_signal(signal.SIGTERM)
    assert in_progress()["code"] == OK
    assert station.process.wait(30) == 0
    assert plant.expect("result", part="last")["verdict_in_time"]
    assert plant.expect("status", state="offline")["cause"] == "The station was stopped."


def test_a_change_of_light_shows_in_status_and_clears(start, plant, camera, scenes, parts):
    start()
    camera.show(camera.prepare((parts.good * 0.6).astype("uint8")))
    assert {plant.ask()["reason"] for _ in range(6)} == {Reason.EXPOSURE}
    assert "The light is darker" in plant.status()["cause"]
    camera.show(scenes.good)
    assert {plant.ask()["code"] for _ in range(8)} == {OK}
    status = plant.status()
    assert (status["cause"], status["lighting"]) == (None, [])
