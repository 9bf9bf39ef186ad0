"""The steps of training that need no network."""

from pathlib import Path

import cv2
import numpy as np
import pytest

from tilewatch.dataset.images import write_image
from tilewatch.errors import DataError
from tilewatch.vision.locator import Locator
from tilewatch.vision.preprocessing import FrameMismatch, conform, enhance
from tilewatch.vision.pyramid import Pyramid
from tilewatch_training.learning.augmentation import Augmenter
from tilewatch_training.learning.coreset import coreset
from tilewatch_training.learning.placement import learn_placement
from tilewatch_training.learning.survey import distinct, read_facts, settle_preprocessing, split_frames
from tilewatch_training.learning.thresholds import reach, set_scales, spread, what_it_proves
from tilewatch_training.recipe import Augmentation, Recipe
from tilewatch_training.samples import Sample
from tilewatch_training.simulator import Scene, render


@pytest.mark.parametrize("count", [5, 12, 100])
def test_thresholds_from_few_frames_keep_the_false_reject_rate(count):
    rng = np.random.default_rng(count)
    seen, unseen = rng.gumbel(9, 0.4, (40_000, count)), rng.gumbel(9, 0.4, 40_000)
    thresholds = seen.mean(axis=1) + reach(count, 0.01) * spread(seen)
    assert np.mean(unseen > thresholds) == pytest.approx(0.01, abs=0.002)


def test_one_defective_frame_among_the_held_out_does_not_blind_a_look():
    good = np.random.default_rng(0).gumbel(9, 0.4, 12).tolist()
    clean, dirty = (set_scales({"tile": scores}, {"tile": 0.1}, 0.01) for scores in (good, [*good, 25]))
    assert clean == dirty


def test_a_sample_that_happens_to_huddle_still_leaves_room_for_the_tail():
    rng = np.random.default_rng(0)
    huddled = min(rng.gumbel(9, 0.3, (100, 12)), key=spread).tolist()
    threshold = set_scales({"tile": huddled}, {"tile": 0.12}, 0.01)["tile"].threshold
    assert np.mean(rng.gumbel(9, 0.3, 10_000) > threshold) < 0.01


def test_the_user_is_told_what_the_sample_proves():
    assert "under 22.1%" in what_it_proves(12, 0, 0.01)
    assert "299 further" in what_it_proves(12, 0, 0.01)
    assert "extrapolated" not in what_it_proves(400, 0, 0.01)


def test_a_part_stays_on_one_side_and_relabelled_frames_never_set_the_threshold():
    samples = [Sample(Path(f"{n}.png"), f"p{n % 20}", relabelled=n < 6) for n in range(60)]
    for seed in range(10):
        fit, held_out, _ = split_frames(samples, seed)
        assert len(fit) + len(held_out) == 60
        assert held_out
        assert not {s.part for s in fit} & {s.part for s in held_out}
        assert not any(s.relabelled for s in held_out)


def test_copies_count_once_and_may_not_disagree(tmp_path):
    for name, content in (("a", b"1"), ("b", b"1"), ("c", b"2")):
        (tmp_path / name).write_bytes(content)
    a, b, c = (Sample(tmp_path / name, name) for name in "abc")
    assert distinct([a, b, c])[0] == [a, c]
    with pytest.raises(DataError, match="two labels"):
        distinct([a, Sample(b.path, "b", defective=True)])


@pytest.mark.parametrize("bits", [10, 12, 16])
def test_the_depth_is_settled_for_the_set_so_a_dark_frame_stays_dark(tmp_path, bits):
    bright = np.random.default_rng(0).integers(2**bits, size=(40, 40), dtype=np.uint16)
    samples = [Sample(tmp_path / name, name) for name in ("dark.png", "bright.png")]
    write_image(samples[0].path, bright >> 4)
    write_image(samples[1].path, bright)
    settled = settle_preprocessing([read_facts(sample) for sample in samples], Recipe())
    assert settled.bit_depth == bits
    assert (conform(bright, settled).max(), conform(bright >> 4, settled).max()) == (255, 15)
    if bits < 16:
        with pytest.raises(FrameMismatch, match=f"over {bits} bits"):
            conform(bright << 2, settled)


@pytest.mark.parametrize(("design", "bright"), [("bracket", True), ("cover", False)])
def test_the_belt_is_learned_in_either_polarity(design, bright):
    pyramids = [
        Pyramid(render(Scene(seed=seed, design=design, size=(1024, 768))).pixels) for seed in range(9)
    ]
    backdrop, outline = learn_placement([pyramid.cells for pyramid in pyramids[1:]])
    scored = Locator(backdrop, outline, ()).locate(pyramids[0]).scored
    assert backdrop.part_is_bright is bright
    assert scored[20:-20, 20:-20].all()
    assert not scored[0].any()


def test_material_that_fills_the_frame_has_no_belt():
    noise = np.random.default_rng(0).normal(128, 200, (8, 64, 64))
    assert (
        learn_placement([np.clip(cv2.GaussianBlur(n, (0, 0), 2), 0, 255).astype(np.uint8) for n in noise])
        is None
    )


def test_a_half_of_the_part_as_grey_as_the_belt_is_still_scored():
    frame = np.full((512, 640), 220, np.uint8)
    frame[160:352, 96:320] = 40
    cv2.rectangle(frame, (320, 168), (544, 344), 120, 10)
    cv2.GaussianBlur(frame, (0, 0), 1, frame)
    pyramid = Pyramid(frame)
    assert Locator(*learn_placement([pyramid.cells] * 8), ()).locate(pyramid).scored[22:42, 42:66].all()


@pytest.mark.parametrize(
    ("settings", "moves"),
    [({}, False), ({"policy": "object"}, False), ({"policy": "texture"}, True), ({"shear_deg": 10}, True)],
)
def test_only_policies_that_may_move_a_picture_do_and_its_guide_follows(settings, moves):
    augmenter, rng = Augmenter(Augmentation(**settings)), np.random.default_rng(0)
    picture = np.zeros((64, 64), np.uint8)
    picture[14:28, 18:44] = 200
    moved = [augmenter.move(picture, picture, rng) for _ in range(8)]
    assert any(not np.array_equal(pixels, picture) for pixels, _ in moved) == moves
    assert all(np.mean((pixels > 100) != (guide > 100)) < 0.01 for pixels, guide in moved)
    assert 3 < np.std([augmenter.tone(picture, rng)[20, 30] for _ in range(50)]) < 45


@pytest.mark.parametrize("step", ["clahe", "equalise", "stretch"])
@pytest.mark.parametrize("shape", [(256, 256), (256, 256, 3)])
def test_enhancements_raise_the_contrast(step, shape):
    flat = np.random.default_rng(0).integers(110, 140, shape, dtype=np.uint8)
    assert enhance(flat, (step,)).shape == shape
    assert enhance(flat, (step,)).std() > 1.5 * flat.std() > 3 * enhance(flat, ("blur",)).std()


def test_a_coreset_keeps_the_rare_points():
    rng = np.random.default_rng(0)
    points = np.vstack([rng.normal(size=(5000, 8)), 30 * np.eye(8)]).astype(np.float32)
    assert set(range(5000, 5008)) <= set(coreset(points, 100, rng))
