"""Stale pixels, and one part left in view, on rendered frames with a sensor's noise."""

import numpy as np
import pytest

from tilewatch.cameras.freshness import Freshness
from tilewatch.core.alarms import sample_blocks, show_the_same
from tilewatch_training.simulator import Scene, render

SIZE = (1024, 768)


@pytest.fixture(scope="module", params=[False, True], ids=["grey", "colour"])
def parts(request):
    return [render(Scene(seed=seed, size=SIZE, rgb=request.param)).pixels for seed in range(3)]


def expose(scene, seed, noise_dn=1.5, gain=1.0):
    """What is black or saturated stays so."""
    noisy = gain * scene + np.random.default_rng(seed).normal(0, noise_dn, scene.shape)
    return np.where(np.isin(scene, (0, 255)), scene, noisy.round().clip(0, 255)).astype(np.uint8)


def with_rows_of(frame, other, rows):
    frame[rows] = other[rows]
    return frame


@pytest.mark.parametrize(
    "rows", [slice(None), slice(384, None), slice(300, 306)], ids=["all", "half", "6 rows"]
)
@pytest.mark.parametrize("frames_ago", [1, 3])
def test_rows_left_from_an_earlier_frame_are_stale(parts, rows, frames_ago):
    freshness, earlier = Freshness(), [expose(scene, seed) for seed, scene in enumerate(parts)]
    assert all(map(freshness.is_fresh, earlier))
    assert not freshness.is_fresh(with_rows_of(expose(parts[0], 9), earlier[-frames_ago], rows))


@pytest.mark.parametrize("noise_dn", [0.3, 1.5])
def test_one_scene_with_black_and_saturated_areas_is_fresh_each_time(parts, noise_dn):
    scene, freshness = parts[0].copy(), Freshness()
    scene[:200], scene[500:], scene[200:260, ::2], scene[200:260, 1::2] = 0, 255, 0, 255
    scene[::7, ::90] = 40  # Hot pixels.
    frames = (with_rows_of(expose(scene, seed, noise_dn), scene, slice(0, 260)) for seed in range(10))
    assert all(map(freshness.is_fresh, frames))


@pytest.mark.parametrize("grey", [0, 255])
def test_a_blank_frame_is_left_to_the_exposure_check(grey):
    freshness, blank = Freshness(), np.full((300, 400), grey, np.uint8)
    assert [freshness.is_fresh(blank) for _ in range(3)] == [True] * 3


@pytest.mark.parametrize(("noise_dn", "gain"), [(0.3, 1), (1.5, 1.03), (4, 1)])
def test_one_part_shows_the_same_under_noise_and_flicker_and_another_does_not(parts, noise_dn, gain):
    first = sample_blocks(expose(parts[0], 0, noise_dn))
    same = [show_the_same(first, sample_blocks(expose(scene, 1, noise_dn, gain))) for scene in parts]
    assert same == [True, False, False]


def test_parts_in_a_perfect_jig_differ_by_their_surface(monkeypatch):
    pose = Scene(size=SIZE).pose()
    monkeypatch.setattr(Scene, "pose", lambda *_: pose)
    first, *others = (sample_blocks(render(Scene(seed=seed, size=SIZE)).pixels) for seed in range(4))
    assert [show_the_same(first, other) for other in others] == [False] * 3
