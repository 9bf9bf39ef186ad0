from pathlib import Path

import numpy as np
import pytest
from pytest import approx
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score

from tilewatch.records import Reason, Verdict
from tilewatch_training.evaluation.figures import Figures, recall
from tilewatch_training.evaluation.outcomes import Outcome
from tilewatch_training.evaluation.pixels import PixelTally
from tilewatch_training.samples import Sample


def outcome(part, kind, score, undecided=None):
    sample = Sample(Path(f"{part}.png"), str(part), kind != "good", None if kind == "good" else kind)
    if undecided:
        return Outcome(sample, Verdict.UNDECIDED, undecided, score)
    return Outcome(sample, *((Verdict.REJECT, Reason.DEFECT) if score > 1 else (Verdict.OK, None)), score)


def test_undecided_is_a_false_reject_or_a_miss_in_every_figure():
    figures = Figures.of(
        [
            outcome(1, "good", 0.1),
            outcome(2, "good", 0.2, Reason.LIGHTING),
            outcome(3, "dent", 3),
            outcome(4, "dent", 0.9),
            outcome(5, "burr", 5, Reason.FOCUS),
            outcome(6, "burr", None, Reason.NO_PART),
        ]
    )
    assert (figures.false_rejects.count, figures.false_rejects.total) == (1, 2)
    assert {name: rate.share for name, rate in figures.recall_by_type.items()} == {"burr": 0, "dent": 0.5}
    assert figures.passed_defective.count == 1
    assert figures.undecided == {"lighting": 1, "focus": 1, "no_part": 1}
    # Of the eight pairs only the two dents against the first good part are in order.
    assert figures.auroc == approx(2 / 8)
    assert figures.auroc_from_scores == approx(6 / 8)


def test_figures_that_cannot_be_known_are_none():
    figures = Figures.of([outcome(1, "good", 0.1)])
    assert (figures.auroc, figures.recall, figures.located) == (None, None, None)


@pytest.mark.parametrize("found", [0, 7, 20])
def test_intervals_are_exact_and_wider_over_repeated_parts(found):
    rate = recall(outcome(n % 5, "dent", 2 * (n < found)) for n in range(20))
    assert rate.interval == approx(tuple(binomtest(found, 20).proportion_ci()))
    assert rate.parts == 5
    assert np.ptp(rate.interval_by_part) > np.ptp(rate.interval)


def test_only_the_lighting_guard_is_set_aside_before_the_guard():
    assert outcome(1, "good", 0.5, Reason.LIGHTING).before_guard().verdict is Verdict.OK
    assert outcome(1, "good", 1.5, Reason.EXPOSURE).before_guard().verdict is Verdict.REJECT
    assert outcome(1, "good", None, Reason.EXPOSURE).before_guard().verdict is Verdict.UNDECIDED
    assert outcome(1, "good", 0.5, Reason.PART_CUT_OFF).before_guard().verdict is Verdict.UNDECIDED


@pytest.fixture
def maps():
    """Good frames of different sizes, and defects of different sizes and strengths."""
    rng = np.random.default_rng(0)
    good = [rng.normal(0.2, 0.2, (side, 500)).astype(np.float32) for side in (300, 600, 900)]
    defective = []
    for side, lift in ((10, 0.5), (30, 0.8), (60, 0.2), (20, 40)):
        truth = np.zeros((200, 200), bool)
        truth[50 : 50 + side, 70 : 70 + side] = True
        defective.append(((rng.normal(0.2, 0.2, truth.shape) + lift * truth).astype(np.float32), truth))
    return good, defective


def tally(good, defective):
    pixels = PixelTally()
    for scores in good:
        pixels.add_good(scores, 150_000 if scores is None else scores.size)
    for scores, truth in defective:
        pixels.add_defective(scores, truth)
    return pixels.figures()


def test_pixel_auroc_equals_scikit_learns_over_all_pixels(maps):
    good, defective = maps
    scores = np.concatenate([s.ravel() for s in good] + [s.ravel() for s, _ in defective])
    truth = np.concatenate([np.zeros(s.size, bool) for s in good] + [t.ravel() for _, t in defective])
    assert tally(good, defective).auroc == approx(roc_auc_score(truth, scores), abs=1e-5)


def test_aupimo_equals_its_definition_integrated_threshold_by_threshold(maps):
    good, defective = maps
    thresholds = np.sort(np.concatenate([scores.ravel() for scores in good]))[-300:]
    shared_rate = np.array([np.mean([(scores >= t).mean() for scores in good]) for t in thresholds])
    areas = []
    for scores, truth in defective:
        # At each allowed rate, the threshold sits just over the highest good score that would exceed it.
        limits = [thresholds[shared_rate > rate].max() for rate in np.geomspace(1e-5, 1e-4, 1000)]
        areas.append(np.mean([(scores[truth] > limit).mean() for limit in limits]))
    assert 0.1 < np.mean(areas) < 0.9
    assert tally(good, defective).aupimo == approx(np.mean(areas), abs=1e-3)


def test_an_unscored_frame_only_lowers_the_pixel_figures(maps):
    good, defective = maps
    scored = tally(good, defective)
    for worse in (
        tally([None, *good[1:]], defective),
        tally(good, [(None, defective[0][1]), *defective[1:]]),
    ):
        assert worse.auroc < scored.auroc
        assert worse.aupimo < scored.aupimo
