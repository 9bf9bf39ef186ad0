from dataclasses import replace
from pathlib import Path

import pytest
from pytest import approx

from tilewatch.errors import DataError
from tilewatch.records import Reason, Verdict
from tilewatch.tools.commissioning.matrix import Matrix
from tilewatch_training.evaluation.outcomes import Outcome
from tilewatch_training.holdout.highlights import Highlight
from tilewatch_training.holdout.rounds import Scored
from tilewatch_training.holdout.splits import make_splits, value_on
from tilewatch_training.holdout.summary import Targets, summarise
from tilewatch_training.reports.page import render_page
from tilewatch_training.samples import Condition, Sample

KINDS = [None] * 40 + ["scratch", "<b>burr</b>"] * 10
MATRIX = [
    Sample(Path(f"{light}/{number}.png"), f"part {number}", bool(kind), kind, Condition(*light))
    for light in Matrix().conditions
    for number, kind in enumerate(KINDS)
]


@pytest.mark.parametrize("learn_defects", [False, True])
@pytest.mark.parametrize("axis", ["azimuth", "elevation", "level"])
def test_no_part_and_no_held_out_light_is_on_both_sides(axis, learn_defects):
    splits = make_splits(MATRIX, axis, learn_defects=learn_defects)
    for round_ in [splits.random, *splits.held_out.values()]:
        assert {s.part for s in round_.train}.isdisjoint(s.part for s in round_.test)
        assert any(s.defective for s in round_.train) == learn_defects
        assert {s.defect_type for s in round_.test} == set(KINDS)
    for value, round_ in splits.held_out.items():
        assert {value_on(axis, s) for s in round_.test} == {value}
        assert {value_on(axis, s) for s in round_.train} == set(splits.held_out) - {value}
    assert len({s.condition for s in splits.random.train} & {s.condition for s in splits.random.test}) == 24


def test_four_azimuths_test_every_part():
    rounds = make_splits(MATRIX, "azimuth").held_out.values()
    assert [(len(r.train), len(r.test)) for r in rounds] == [(540, 180)] * 4
    assert len({sample.part for round_ in rounds for sample in round_.test}) == 60


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        ([s for s in MATRIX if s.condition.azimuth_deg == 0], "only one azimuth"),
        ([*MATRIX, Sample(Path("late.png"), "late")], "late.png has no azimuth"),
        ([replace(s, part="same") for s in MATRIX], "needs 4 good parts"),
    ],
)
def test_a_set_that_cannot_be_split_is_refused(samples, message):
    with pytest.raises(DataError, match=message):
        make_splits(samples, "azimuth")


def test_the_summary_finds_the_weak_azimuth_that_the_random_split_hides():
    def scored(round_, sample):
        """Unseen light trips the guard, hides scratches at 90°, and fails three good parts once."""
        unseen, light = round_ is not splits.random, sample.condition
        hidden = unseen and sample.defect_type == "scratch" and light.azimuth_deg == 90
        failed = unseen and light == (60, 0, 1) and sample in round_.test[-30:-27]
        score = 2.0 if (sample.defective and not hidden) or failed else 0.5
        verdict = (Verdict.REJECT, Reason.DEFECT) if score > 1 else (Verdict.OK, None)
        outcome = Outcome(sample, *((Verdict.UNDECIDED, Reason.LIGHTING) if unseen else verdict), score)
        on_defect = sample.defect_type == KINDS[-1] if sample.defective else None
        return Scored(
            round_.name, outcome, Highlight(0.01, light.elevation_deg / 2, light.azimuth_deg, on_defect)
        )

    splits = make_splits(MATRIX, "azimuth")
    rounds = [splits.random, *splits.held_out.values()]
    summary = summarise(splits, [scored(r, sample) for r in rounds for sample in r.test], Targets(0.9, 0.05))

    assert [row.scratch_recall.share for row in summary.rows] == [1, 0, 1, 1, 0.75, 1]
    assert [row.guard_undecided.share for row in summary.rows] == [1, 1, 1, 1, 1, 0]
    assert (summary.held_out.highlight_recall.count, summary.held_out.highlight_recall.total) == (240, 240)
    assert summary.gap["scratch_recall"].difference == -0.25
    assert summary.gap["scratch_recall"].interval[1] < 0
    assert summary.rounds[0].highlight_shift.around_part_deg == approx(90)
    assert summary.rounds[0].highlight_shift.across_edge_px == 0
    refused = {(c.elevation_deg, c.azimuth_deg, c.level) for c in summary.conditions if not c.validated}
    assert refused == {light for light in Matrix().conditions if light[1] == 90} | {(60, 0, 1)}

    page = render_page("holdout.html", summary=summary, data="matrix")
    assert "17 of 24 conditions are validated" in page
    assert "&lt;b&gt;burr" in page and "<b>burr" not in page
