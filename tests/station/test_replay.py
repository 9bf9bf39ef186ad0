"""`tilewatch replay` on files and on a recording."""

import json
import shutil
from contextlib import closing

import pytest
from typer.testing import CliRunner

from rig.plant import Plant
from tilewatch.cli import build_app
from tilewatch.dataset.images import read_image, write_image
from tilewatch.errors import ConfigError
from tilewatch.records.review import Label
from tilewatch.storage.recording import Recording
from tilewatch.vision.model_file import pack_model, read_model


@pytest.fixture
def replay(tmp_path):
    """Gives the exit status, the output and the records."""

    def replay(*arguments):
        out = tmp_path / "out.jsonl"
        done = CliRunner().invoke(
            build_app(), ["replay", *map(str, arguments), "--jsonl", out], catch_exceptions=False
        )
        return done.exit_code, done.output, [json.loads(line) for line in out.read_text().splitlines()]

    return replay


def test_a_damaged_file_is_named_and_the_others_are_still_inspected(replay, small_model, parts, tmp_path):
    frames, heatmaps = tmp_path / "frames", tmp_path / "frames/heat"
    write_image(frames / "a/part.png", parts.good)
    write_image(frames / "b/part.png", parts.scratched)
    (frames / "a/torn.png").write_bytes((frames / "a/part.png").read_bytes()[:9000])
    for _ in range(2):
        status, output, records = replay(small_model, frames, "--heatmaps", heatmaps)
        assert (status, [record["reason"] for record in records]) == (1, [None, "unreadable", "defect"])
    assert "torn.png is truncated" in output
    assert read_image(heatmaps / "a/part.png.heatmap.png").shape == (*parts.good.shape, 3)
    assert (heatmaps / "b/part.png.heatmap.png").exists()


def test_wrong_usage_destroys_nothing(small_model, parts, tmp_path):
    write_image(frame := tmp_path / "part.png", parts.good)
    for arguments, advice in [
        (["--jsonl", frame], "not replaced"),
        (["--part", "A1"], "not a recording"),
        (["--since", "03/02/2026"], "Write it like"),
    ]:
        done = CliRunner().invoke(build_app(), ["replay", *map(str, [small_model, frame, *arguments])])
        assert isinstance(done.exception, ConfigError)
        assert advice in str(done.exception)
    assert read_image(frame).shape == parts.good.shape


def test_a_recording_gives_the_lines_scores_and_shows_what_another_model_would_change(
    replay, start, station, plant, broker, camera, scenes, small_model, tmp_path
):
    start(recording={"keep": "all"})
    for part, scene in [("A1", scenes.good), ("A2", scenes.scratched), ("A3", scenes.good)]:
        camera.show(scene)
        plant.ask(part)
    station.stop()
    line = station.journal()
    recording = shutil.move(station.state_dir, tmp_path / "last week")

    def seqs(*filters):
        return [record["seq"] for record in replay(small_model, recording, *filters)[2]]

    status, output, records = replay("recorded", recording)
    assert [(r["part"], r["score"], r["model"]) for r in records] == [
        (r["part"], r["score"], r["model"]) for r in line
    ]
    assert (status, "3 of 3 scores equal the line's. 0 verdicts would change" in output) == (0, True)
    assert seqs("--verdict", "Reject") == [2]
    assert seqs("--part", "A1", "--part", "A3") == [1, 3]
    assert seqs("--since", line[1]["time"], "--until", line[1]["time"]) == [2]

    model = read_model(small_model)
    scales = {look: scale.model_copy(update={"threshold": 1e9}) for look, scale in model.spec.scales.items()}
    (tmp_path / "lenient.tw").write_bytes(pack_model(model.with_spec(scales=scales)))
    _, output, records = replay(tmp_path / "lenient.tw", recording)
    assert (records[1]["recorded"]["verdict"], records[1]["verdict"]) == ("reject", "ok")
    assert "A2" in output.partition("1 verdicts would change")[2]

    with closing(Recording(recording, writable=True)) as kept:
        kept.set_label(1, Label(defective=False))
        for seq in (2, 3):
            kept.set_label(seq, Label(defective=True, defect_type="scratch", boxes=[(1, 1, 9, 9)]))
    _, output, records = replay(tmp_path / "lenient.tw", recording)
    escapes, false_rejects = output.partition("Escapes: ")[2].split("False rejects: ")
    assert escapes.startswith("2 of 2 frames labelled defective, where the line had 1.")
    assert ("A1" in escapes, "A2" in escapes, "A3" in escapes) == (False, True, True)
    assert false_rejects == "0 of 1 frames labelled good, where the line had 0.\n"
    assert [record["label"]["defective"] for record in records] == [False, True, True]

    replay_plant = Plant(broker.port, "tilewatch-replay/line1")
    station.start(camera={"producer": None, "replay": recording})
    replay_plant.status(state="ready")
    assert [replay_plant.result(replay_plant.ask())["score"] for _ in line] == [r["score"] for r in line]
    replay_plant.close()
