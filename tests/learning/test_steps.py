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
from tilewatch_training.learning.dust import add_dust, collect_dust
from tilewatch_training.learning.patches import BACKGROUND, PART, PATCH_CELLS, PATCH_PX, Patches
from tilewatch_training.learning.placement import allowing, learn_placement
from tilewatch_training.learning.survey import distinct, read_facts, settle_preprocessing, split_frames
from tilewatch_training.learning.thresholds import MemoryTail, TileTail, reach, spread, what_it_proves
from tilewatch_training.recipe import Augmentation, Recipe
from tilewatch_training.samples import Sample
from tilewatch_training.simulator import Scene, render


@pytest.mark.parametrize("count", [5, 12, 100])
def test_thresholds_from_few_frames_keep_the_false_reject_rate(count):
    rng = np.random.default_rng(count)
    seen, unseen = rng.gumbel(9, 0.4, (40_000, count)), rng.gumbel(9, 0.4, 40_000)
    thresholds = seen.mean(axis=1) + reach(count, 0.01) * spread(seen)
    assert np.mean(unseen > thresholds) == pytest.approx(0.01, abs=0.002)


def test_one_defective_frame_among_the_held_out_does_not_blind_the_tile_detector():
    good = np.random.default_rng(0).gumbel(9, 0.4, 12).tolist()
    assert TileTail(good, [], 0.1).threshold(0.01) == TileTail([*good, 25], [], 0.1).threshold(0.01)


def test_a_sample_that_happens_to_huddle_still_leaves_room_for_the_tail():
    rng = np.random.default_rng(0)
    huddled = min(rng.gumbel(9, 0.3, (100, 12)), key=spread).tolist()
    assert np.mean(rng.gumbel(9, 0.3, 10_000) > TileTail(huddled, [], 0.48).threshold(0.01)) < 0.01


def test_the_frames_that_the_tile_network_learned_steady_its_threshold_and_do_not_lower_it():
    draws = np.random.default_rng(0).gumbel(10, 1, (40, 40))
    alone = [TileTail(list(draw[:12]), [], 0.1).threshold(0.01) for draw in draws]
    helped = [TileTail(list(draw[:12]), list(draw[12:] - 3), 0.1).threshold(0.01) for draw in draws]
    assert np.std(helped) < 0.85 * np.std(alone)
    assert np.mean(helped) == pytest.approx(np.mean(alone), abs=0.3)


def test_a_memorys_threshold_keeps_its_rate_from_draw_to_draw_and_with_defects_among_the_frames():
    draws = 0.5 + np.random.default_rng(0).lognormal(0.2, 0.15, (200, 40))
    rates = [np.mean(draws > MemoryTail(draw).threshold(0.04)) for draw in draws]
    assert 0.02 < np.mean(rates) < 0.04
    assert np.quantile(rates, 0.95) < 0.075
    dirty = MemoryTail([*draws[0][:38], 4, 6])
    assert dirty.threshold(0.04) == pytest.approx(MemoryTail(draws[0]).threshold(0.04), rel=0.04)
    assert draws[0].max() < dirty.stray < 4


def test_the_user_is_told_what_the_sample_proves():
    assert "38 of the 40" in what_it_proves(40, 2, 0.01)
    assert "299 further" in what_it_proves(40, 2, 0.01)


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


def dark_disc(y, shadow):
    frame = np.full((512, 512), 210, np.float32)
    shade = cv2.GaussianBlur(
        cv2.circle(np.zeros_like(frame), (256, y + 50), 110, shadow, cv2.FILLED), (0, 0), 30
    )
    return Pyramid(cv2.circle(frame - shade, (256, y), 110, 40, cv2.FILLED).astype(np.uint8))


def test_a_shadow_that_reaches_the_frames_edge_is_no_cut_off_part():
    locator = Locator(*learn_placement([dark_disc(240, 115).cells] * 8), ())
    shadow_only, cut = (locator.locate(dark_disc(y, 115)) for y in (385, 415))
    assert shadow_only.silhouette.filled[-1].any()
    assert locator.cut_off(shadow_only) == 0 < locator.cut_off(cut)


def test_a_relabelled_part_widens_the_outline():
    notched = dark_disc(240, 0).level(0).copy()
    notched[215:265, 320:] = 210
    backdrop, outline = learn_placement([dark_disc(240, 0).cells] * 8)
    before, after = (
        np.count_nonzero(Locator(backdrop, taught, ()).locate(Pyramid(notched)).deviation)
        for taught in (outline, allowing(backdrop, outline, [Pyramid(notched)]))
    )
    assert after < 8 < 20 < before


def test_only_dust_that_good_frames_show_is_laid_against_the_edge():
    guides = np.full((4, PATCH_CELLS, PATCH_CELLS), BACKGROUND, np.uint8)
    guides[:, :, :8] = PART
    pixels = np.full((4, PATCH_PX, PATCH_PX), 40, np.uint8)
    pixels[:, :, :64] = 150
    rng = np.random.default_rng(0)
    assert collect_dust(Patches(pixels, guides), rng) == []
    pixels[:, 80:85, 120:125] = 120
    specks, crop = collect_dust(Patches(pixels, guides), rng), pixels[0, :70].astype(np.float32)
    add_dust(crop, (crop < 100).view(np.uint8), specks, np.random.default_rng(1))
    assert (crop[:, :64] == 150).all()
    assert crop[:, 64:].max() == pytest.approx(120, abs=3)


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
