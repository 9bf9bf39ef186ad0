"""Whole trainings, on small rendered frames."""

import fcntl
import os
import shutil
import subprocess
import sys

import cv2
import numpy as np
import pytest
from huggingface_hub import hf_hub_download

from program import tilewatch
from tilewatch import Inspector
from tilewatch.dataset.images import read_image, write_image
from tilewatch.records import Reason, Verdict
from tilewatch_training.datasets import training_samples
from tilewatch_training.learning import preparation, pretrained
from tilewatch_training.pipeline import train_model
from tilewatch_training.recipe import Recipe
from tilewatch_training.simulator import FLAWS, Flaw, Scene, render

SIZE = (1024, 768)


def cloth(seed):
    """Colour material that fills frames of differing sizes, with a date code in one corner."""
    rng = np.random.default_rng(seed)
    weave = cv2.GaussianBlur(rng.normal(0, 30, (300 + seed % 7, 280)), (0, 0), 1.5)
    pixels = (weave[..., None] + [150, 110, 90]).astype(np.uint8)
    return cv2.putText(pixels, f"{rng.integers(1000):03}", (12, 40), 0, 0.8, (0, 0, 0), 2)


def test_a_messy_folder_of_colour_material_trains_the_same_twice(tmp_path, monkeypatch):
    data = tmp_path / "tissu é"
    for seed in range(20):
        write_image(data / f"{seed}.PNG", cloth(seed))
    (data / "cut.png").write_bytes((data / "0.PNG").read_bytes()[:5000])
    (tmp_path / "recipe.yaml").write_text(
        "steps: 300\nview: small\nloss: fcdd\naugmentation: {policy: texture}\n"
        "ignore: [{x: 0, y: 0, width: 100, height: 72}]"
    )
    for number, network in enumerate((pretrained.DINO, pretrained.RESNET)):
        (tmp_path / f"{number}.safetensors").symlink_to(
            hf_hub_download(network.repository, pretrained.FILE_NAME)
        )
    options = "--config", tmp_path / "recipe.yaml", "--cache", tmp_path / "cache", "--weights", tmp_path
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "empty"))
    for run in ("first", "second"):
        said = tilewatch("train", data, "--out", tmp_path / run / "cloth.tw", *options, status=1)
        assert "cut.png is truncated" in said
        assert "whole frame is inspected" in said
    assert (tmp_path / "first/cloth.tw").read_bytes() == (tmp_path / "second/cloth.tw").read_bytes()

    stamped, stained = cloth(100), cloth(100)
    stamped[10:40, 10:70] = 255
    stained[150:190, 150:190] += np.array([-40, 20, 0]).astype(np.uint8)  # The same grey, in another hue.
    with Inspector.load(tmp_path / "first/cloth.tw") as inspector:
        verdicts = [inspector.inspect(image).verdict for image in (cloth(101), stamped, stained)]
        assert verdicts == [Verdict.OK, Verdict.OK, Verdict.REJECT]
        assert inspector.inspect(cloth(101)[..., 0]).reason is Reason.FRAME_MISMATCH


def test_prepared_data_is_reused_until_a_frame_changes(small_set, tmp_path, monkeypatch):
    samples = training_samples(small_set)[:10]
    hashes = list("abcdefghij")
    first = preparation.prepare(samples, hashes, Recipe(), tmp_path)
    monkeypatch.setattr(preparation, "read_facts", lambda _: pytest.fail("decoded again"))
    again = preparation.prepare(samples, hashes, Recipe(steps=99), tmp_path)
    assert np.array_equal(again.patches.pixels, first.patches.pixels)
    with pytest.raises(pytest.fail.Exception):
        preparation.prepare(samples, [*hashes[:-1], "z"], Recipe(), tmp_path)


def test_eviction_waits_for_a_training_that_is_still_preparing(small_set, tmp_path):
    samples, draft = training_samples(small_set)[:8], tmp_path / "prepared-draft-of-another"
    for folder in (draft, *(tmp_path / f"prepared-{n}" for n in range(3))):
        folder.mkdir()
    os.utime(draft, (0, 0))
    with (tmp_path / "prepared.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)
        preparation.prepare(samples, list("abcdefgh"), Recipe(), tmp_path)
        assert draft.exists()
    preparation.prepare(samples, list("abcdefgh"), Recipe(), tmp_path)
    assert not draft.exists()
    assert len(list(tmp_path.glob("prepared-*"))) == 3


def test_training_stops_early_with_the_cause(small_set, tmp_path, monkeypatch):
    for seed in range(5):
        write_image(tmp_path / f"few/{seed}.png", cloth(seed))
    assert "at least 8" in tilewatch("train", tmp_path / "few", "--out", tmp_path / "m.tw", status=1)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "empty"))
    assert "--weights" in tilewatch("train", small_set, "--out", tmp_path / "m.tw", status=1)
    assert not (tmp_path / "m.tw").exists()


def test_without_the_extra_frames_are_inspected_and_train_says_how_to_get_it(
    small_set, small_model, tmp_path
):
    absent = [
        "tensorflow",
        "keras",
        "scipy",
        "sklearn",
        "matplotlib",
        "jinja2",
        "huggingface_hub",
        "safetensors",
        "amqtt",
    ]
    program = f"import sys; sys.modules.update(dict.fromkeys({absent})); import tilewatch.cli as c; c.main()"

    def run(*arguments):
        return subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, text=True)

    assert "4 reject" in run("replay", small_model, small_set / "test/scratch").stdout
    refused = run("train", small_set, "--out", tmp_path / "m.tw")
    assert refused.returncode == 1
    assert 'pip install ".[train]"' in refused.stderr


def test_defects_are_named_from_examples_and_mislabelled_frames_are_pointed_out(small_set, tmp_path):
    shutil.copytree(small_set / "train", tmp_path / "set/train")
    for number in range(30):
        kind = FLAWS[number % 3]
        frame = render(Scene(seed=number, size=SIZE, flaws=(Flaw(kind),)))
        write_image(tmp_path / f"set/train/{kind}/{number}.png", frame.pixels)
        if number % 2:
            write_image(tmp_path / f"set/ground_truth/{kind}/{number}_mask.png", frame.mask)
    shutil.copy(small_set / "test/stain/000.png", tmp_path / "set/train/good/stained.png")
    write_image(tmp_path / "set/train/dent/flawless.png", read_image(small_set / "test/good/000.png"))

    trained = train_model(training_samples(tmp_path / "set"), tmp_path / "m.tw", Recipe(steps=800), tmp_path)

    doubted, passing = (
        next(w for w in trained.warnings if words in w) for words in ("look defective", "PASS")
    )
    assert "stained.png" in doubted
    assert "flawless.png" in passing
    assert trained.spec.training.passing_defects == ("flawless.png",)
    right = 0
    with Inspector.load(tmp_path / "m.tw") as inspector:
        assert inspector.inspect_file(tmp_path / "set/train/good/stained.png").verdict is Verdict.REJECT
        for number in range(100, 130):
            result = inspector.inspect(
                render(Scene(seed=number, size=SIZE, flaws=(Flaw(FLAWS[number % 3]),))).pixels
            )
            right += bool(result.defects) and result.defects[0].type == FLAWS[number % 3]
    assert right >= 24
