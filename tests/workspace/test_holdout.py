import json
import shutil
from dataclasses import replace

from pytest import approx

from program import tilewatch
from tilewatch.dataset.manifest import read_manifest, write_manifest
from tilewatch_training.datasets import matrix_samples
from tilewatch_training.holdout.rounds import Rounds
from tilewatch_training.holdout.splits import make_splits
from tilewatch_training.recipe import Recipe
from tilewatch_training.simulator import Light, Scene, sets


def test_a_holdout_runs_resumes_and_redoes_only_what_changed(small_model, tmp_path):
    matrix, out, recipe = tmp_path / "matrix", tmp_path / "out", tmp_path / "recipe.yaml"
    lights = [Light(30, 0, 0.7), Light(60, 0, 0.7)]
    sets.write_set(matrix, sets.matrix_set(Scene(size=(1024, 768)), good=12, defective=3, lights=lights))
    recipe.write_text("steps: 50\n")
    command = ("holdout", matrix, "--out", out, "--axis", "elevation", "--config", recipe)

    # One real training is enough here. The other two rounds find a model left, as after an interruption.
    rounds = Rounds(out / "rounds", Recipe(steps=50), print)
    for round_ in make_splits(matrix_samples(matrix), "elevation").held_out.values():
        shutil.copy(small_model, rounds.model_path(round_))

    assert tilewatch(*command).count("training on") == 1
    first = json.loads((out / "elevation.json").read_text())
    assert [row["name"] for row in first["rounds"]] == ["elevation 30", "elevation 60"]
    assert [row["train_frames"] for row in (*first["rounds"], first["random"])] == [9, 9, 18]
    for row in (first["held_out"], first["random"]):
        assert (row["figures"]["false_rejects"]["total"], row["figures"]["recall"]["total"]) == (6, 6)
    assert [row["highlight_shift"]["across_edge_px"] for row in first["rounds"]] == approx(
        [16.2, 16.2], abs=1.5
    )
    assert first["random"]["highlight_shift"]["across_edge_px"] == 0
    assert first["held_out"]["guard_undecided"]["share"] > first["random"]["guard_undecided"]["share"]
    assert first["held_out"]["figures"]["undecided"] == {}
    assert "Validation on unseen elevation" in (out / "elevation.html").read_text("utf-8")

    # As if it had been stopped while scoring the last round.
    next((out / "rounds").glob("elevation-60-*.json")).unlink()
    output = tilewatch(*command)
    assert "training on" not in output
    assert "elevation 30: kept" in output and "elevation 60: scoring" in output
    assert json.loads((out / "elevation.json").read_text()) == first

    rows = read_manifest(matrix / "manifest.csv")
    write_manifest(matrix / "manifest.csv", [*rows[:-1], replace(rows[-1], defect_type="pit")])
    assert "training on" not in tilewatch(*command)
    assert "pit" in json.loads((out / "elevation.json").read_text())["held_out"]["figures"]["recall_by_type"]
