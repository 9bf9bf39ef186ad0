"""The feedback loop, from a false reject on the line to a better model on it."""

import shutil
import urllib.request

import cv2
import numpy as np

from program import tilewatch
from tilewatch.dataset.images import find_images, read_image
from tilewatch_training.simulator import Scene, render


def stamped(seed):
    """A good part with an inspector's ink ring, placed by hand."""
    pixels = render(Scene(seed=seed, size=(1024, 768))).pixels
    centre = np.random.default_rng(seed).integers([590, 420], [610, 440]).tolist()
    ring = cv2.circle(np.zeros_like(pixels), centre, 14, 100, 3, cv2.LINE_AA)
    return (pixels * (1 - cv2.GaussianBlur(ring, (0, 0), 1) / 255)).astype(np.uint8)


def test_a_harmless_mark_passes_after_retraining_and_scratches_do_not(
    start, station, plant, camera, small_set, small_model, tmp_path
):
    def code_of(pixels, part):
        camera.show(camera.prepare(pixels))
        return plant.ask(part)["code"]

    model = shutil.copy(small_model, tmp_path / "line.tw")
    start(model=str(model))
    for seq in range(1, 6):
        assert code_of(stamped(seq), f"stamped-{seq}") == 2
        plant.expect("result", seq=seq)
        label = f"{station.url.rstrip('/')}/api/results/{seq}/label"
        urllib.request.urlopen(urllib.request.Request(label, b'{"defective": false}', method="PUT")).close()

    tilewatch("export", station.state_dir, tmp_path / "labelled")
    (tmp_path / "recipe.yaml").write_text("steps: 1500")
    options = "--config", tmp_path / "recipe.yaml", "--cache", tmp_path / "cache"
    said = tilewatch("train", small_set, tmp_path / "labelled", "--out", model, *options)
    left_out = said.count("train/good/")
    assert f"Learned from {45 - left_out} good" in said
    assert left_out <= 1
    before = plant.status(state="ready")["model"]
    station.reload()
    plant.status(lambda status: status["model"] != before, state="ready")

    assert [code_of(stamped(seed), "new") for seed in range(20, 24)] == [1] * 4
    assert {code_of(read_image(path), "bad") for path in find_images(small_set / "test/scratch")} == {2}
