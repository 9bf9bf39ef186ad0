import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tilewatch.vision.background import find_silhouette, otsu_levels
from tilewatch.vision.heatmap import upsample
from tilewatch.vision.pose import Pose, best_turn, polar_profile
from tilewatch.vision.pyramid import Pyramid
from tilewatch.vision.scoring import Evidence, find_defects, score_map, to_score
from tilewatch.vision.spec import Backdrop, Scale
from tilewatch.vision.tiling import RIM_PX, TILE_INPUT_PX, tile_input, tiles_of

quick = settings(max_examples=30, derandomize=True, deadline=None)
sides = st.integers(32, 1300)


def test_the_reference_frame_has_48_tiles():
    assert len(tiles_of(3000, 4096)) == 48


@quick
@given(sides, sides)
def test_each_cell_is_scored_once_from_its_own_pixels(height, width):
    image = np.random.default_rng(0).integers(256, size=(height, width), dtype=np.uint8)
    seen = np.zeros(Pyramid(image).cells.shape, int)
    for tile in tiles_of(height, width):
        pixels = tile_input(image, tile)
        assert pixels.shape == (TILE_INPUT_PX, TILE_INPUT_PX)
        assert np.array_equal(pixels[RIM_PX::8, RIM_PX::8][tile.answer], image[::8, ::8][tile.cells])
        seen[tile.cells] += 1
    assert (seen == 1).all()


def ell(turn_deg=0.0, shift=(0, 0)):
    corners = np.array([(-50, -30), (50, -30), (50, 0), (0, 0), (0, 30), (-50, 30)]) @ [1, 1j]
    placed = corners * np.exp(1j * np.radians(turn_deg)) + complex(100 + shift[0], 100 + shift[1])
    points = (np.column_stack([placed.real, placed.imag]) * 16).astype(np.int32)
    return cv2.fillPoly(np.full((200, 200), 30, np.uint8), [points], 160, cv2.LINE_AA, 4)


@quick
@given(st.floats(-179, 179), st.integers(-25, 25), st.integers(-25, 25), st.booleans())
def test_a_pose_is_recovered_and_undone(turn_deg, dx, dy, bright):
    backdrop = Backdrop(part_is_bright=bright, cut=0.5)
    taught, moved = (find_silhouette(c if bright else ~c, backdrop) for c in (ell(), ell(turn_deg, (dx, dy))))
    turn = best_turn(polar_profile(moved, 70), polar_profile(taught, 70), 180)
    assert turn == pytest.approx(turn_deg, abs=0.7)
    upright = Pose.of_part(taught, 0).upright(taught.material, (151, 151))
    placed = Pose.of_part(moved, turn).placed(upright, (200, 200))
    assert np.count_nonzero((placed > 127) != (moved.material > 0)) < 0.05 * moved.area


@quick
@given(st.integers(0, 100), st.integers(130, 240))
def test_otsu_agrees_with_opencv(dark, bright):
    grey = (np.repeat([dark, bright], [3000, 1000]) + np.arange(4000) % 13).astype(np.uint8).reshape(40, -1)
    cut, _ = cv2.threshold(grey, 0, 255, cv2.THRESH_OTSU)
    assert otsu_levels(grey) == pytest.approx((grey[grey <= cut].mean(), grey[grey > cut].mean()))


@quick
@given(sides, sides, st.floats(0, 0.999), st.floats(0, 0.999))
def test_a_hot_cell_gives_its_own_box_inside_the_frame(height, width, down, across):
    x, y = int(across * width), int(down * height)
    heat = np.zeros((-(-height // 8), -(-width // 8)), np.float32)
    heat[y // 8, x // 8] = 3
    (defect,) = find_defects({"tile": heat}, (height, width))
    assert defect.x <= x < defect.x + defect.width <= min(width, defect.x + 8)
    assert defect.y <= y < defect.y + defect.height <= min(height, defect.y + 8)
    peak = np.unravel_index(upsample(heat, (height, width)).argmax(), (height, width))
    assert (peak[0] // 8, peak[1] // 8) == (y // 8, x // 8)


def test_a_broad_box_never_swallows_a_sharp_one():
    tile, whole = np.zeros((2, 64, 64), np.float32)
    tile[10, 10] = tile[34, 34] = 2
    whole[4:17, 4:17], whole[30:60, 30:60] = 5, 3
    found = [
        (d.look, d.x, d.width, d.score) for d in find_defects({"tile": tile, "whole": whole}, (512, 512))
    ]
    assert found == [("tile", 80, 8, 5), ("whole", 240, 240, 3), ("tile", 272, 8, 2)]


@quick
@given(st.lists(st.floats(-20, 500, width=32), min_size=2, max_size=20))
def test_the_map_and_the_score_agree_and_are_never_clipped(raw):
    scale = Scale(threshold=10, unit=2, fade=0.5)
    evidence = Evidence.of(np.array([raw], np.float32), np.ones((1, len(raw)), np.uint8))
    scores = [to_score(value, scale) for value in raw]
    assert score_map(evidence, scale)[0] == pytest.approx(scores, rel=1e-4)
    assert to_score(evidence.peak, scale) == max(scores)
    assert [to_score(value, scale) for value in (10, 410)] == [1, 201]
