"""The nearest-neighbour memory and the lighting limits, on made-up measurements."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from tilewatch.vision.light_measures import Measured
from tilewatch.vision.lighting import LightingGuard
from tilewatch.vision.memory import NEIGHBOURS, Memory, nearest
from tilewatch.vision.model_file import Model
from tilewatch_training.learning.lights import Lit, teach_lights
from tilewatch_training.learning.memory_fitting import FittedMemory
from tilewatch_training.learning.suspects import Suspects
from tilewatch_training.samples import Sample

DEPTH = 96
KINDS = np.random.default_rng(0).normal(0, 3, (20, DEPTH))


def codes(seed):
    """Of twenty kinds. The first eight features vary far more than the rest."""
    rng = np.random.default_rng(seed)
    spread = np.where(np.arange(DEPTH) < 8, 2, 0.3)
    return (rng.choice(KINDS, 100) + rng.normal(0, spread, (100, DEPTH))).astype(np.float32)


@pytest.fixture(scope="module")
def fitted():
    return FittedMemory([codes(seed) for seed in range(30)], [f"part{n // 2}" for n in range(30)], DEPTH, 0)


def on_the_line(fitted, insisted=(), defects=()):
    exported, arrays = fitted.export("test", insisted, np.reshape(defects, (-1, DEPTH)))
    return Memory(Model(None, {name: e.graph for name, e in exported.items()}, arrays), "test")


def test_each_neighbour_is_the_best_of_another_shelf():
    likeness = np.random.default_rng(0).normal(size=(50, 7, 30))
    for row, found in zip(likeness, nearest(likeness), strict=True):
        assert sorted(row.ravel()[found]) == sorted(row.max(axis=1))[-NEIGHBOURS:]


def test_frames_that_are_left_out_score_like_new_ones_on_the_line(fitted):
    left_out = np.concatenate([fitted.left_out(number).errors for number in range(30)])
    new = on_the_line(fitted).errors(np.concatenate([codes(seed) for seed in range(100, 130)]))
    assert np.quantile(new, [0.5, 0.99]) == pytest.approx(np.quantile(left_out, [0.5, 0.99]), rel=0.06)
    assert np.median(left_out) == pytest.approx(1)


def test_a_change_counts_by_how_rare_it_is_and_can_be_excused_or_taught(fitted):
    good, usual, rare = codes(100), codes(100), codes(100)
    usual[0, :4] += 2.5
    rare[0, -4:] += 2.5
    plain = on_the_line(fitted)
    assert plain.errors(usual)[0] < 1.1 * plain.errors(good).max() < plain.errors(rare)[0]
    assert on_the_line(fitted, insisted=[rare]).errors(rare)[0] < 1
    difference = fitted.compare(rare).differences[0]
    taught = on_the_line(fitted, defects=[difference / np.linalg.norm(difference)])
    assert taught.errors(rare)[0] > 2 * plain.errors(rare)[0]


def measured(rng):
    level, sharpness, *colour = rng.normal(0, [0.04, 0.03, 0.01, 0.01])
    return Measured(level, 0.01, sharpness, rng.normal(0, 0.01, (8, 40)), np.array(colour), misshapen=False)


@pytest.mark.parametrize(
    "oddity",
    [
        {"level": -0.55},
        {"level": 0.55},
        {"sharpness": -0.45},
        {"saturation": 0.2},
        {"colour": np.array([0.2, 0])},
        {"signature": np.full((8, 40), 0.15)},
    ],
    ids=lambda oddity: next(iter(oddity)),
)
@pytest.mark.parametrize(("count", "relabelled"), [(1, False), (4, False), (30, True)])
def test_odd_and_relabelled_frames_widen_no_limit(oddity, count, relabelled):
    rng, blocks = np.random.default_rng(0), np.zeros((36, 6))
    frames = {Sample(Path(str(n)), str(n)): Lit(measured(rng), blocks) for n in range(40)}
    odd = replace(measured(rng), **oddity)
    frames |= {Sample(Path(f"odd{n}"), "odd", relabelled=relabelled): Lit(odd, blocks) for n in range(count)}
    guard = LightingGuard(teach_lights(frames))
    assert guard.check(odd).doubt
    assert not any(guard.check(measured(rng)).doubt for _ in range(200))


def test_suspects_that_the_user_insists_on_are_learned_like_relabelled_frames():
    samples, hashes = [Sample(Path(name), name) for name in "abcdefghi"], list("123456789")
    assert Suspects(keep=False).sift({samples[0]: "odd"}, samples, hashes) == (samples[1:], hashes[1:])
    kept, _ = Suspects(keep=True).sift({samples[0]: "odd"}, samples, hashes)
    assert kept == [replace(samples[0], relabelled=True), *samples[1:]]
