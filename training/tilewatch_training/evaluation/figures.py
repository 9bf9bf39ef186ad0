"""Figures for whole frames: AUROC, false rejects and recall, with their intervals."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.stats import beta, rankdata
from sklearn.metrics import roc_auc_score

from tilewatch.records import Floats, Verdict
from tilewatch_training.evaluation.outcomes import Outcome

Interval = tuple[float, float]


def _clopper_pearson(share: float, trials: int) -> Interval:
    hits = share * trials
    low = beta.ppf(0.025, hits, trials - hits + 1) if share > 0 else 0
    high = beta.ppf(0.975, hits + 1, trials - hits) if share < 1 else 1
    return float(low), float(high)


@dataclass(frozen=True)
class Rate:
    """A share of frames, with exact 95% intervals."""

    count: int
    total: int
    share: float
    interval: Interval
    parts: int
    interval_by_part: Interval
    """Counts each physical part once, since its frames under several lights are not independent."""

    @classmethod
    def of(cls, outcomes: Iterable[Outcome], counts: Callable[[Outcome], object]) -> Self | None:
        """None when there are no frames to count."""
        outcomes = list(outcomes)
        if not outcomes:
            return None
        count, total = sum(bool(counts(outcome)) for outcome in outcomes), len(outcomes)
        share, parts = count / total, len({outcome.sample.part for outcome in outcomes})
        return cls(count, total, share, _clopper_pearson(share, total), parts, _clopper_pearson(share, parts))

    def __str__(self) -> str:
        return f"{self.share:.1%} ({self.count}/{self.total})"


def recall(outcomes: Iterable[Outcome]) -> Rate | None:
    return Rate.of((o for o in outcomes if o.sample.defective), lambda o: o.correct)


def false_rejects(outcomes: Iterable[Outcome]) -> Rate | None:
    return Rate.of((o for o in outcomes if not o.sample.defective), lambda o: not o.correct)


def ranks(outcomes: Sequence[Outcome], *, trust_undecided_scores: bool = False) -> Floats:
    """The order of the frames for a ROC curve.

    A frame with no verdict is wrong at every threshold: a good one ranks above all others and a defective
    one below. With `trust_undecided_scores`, that applies only to frames that have no score.
    """

    def standing(outcome: Outcome) -> float:
        if outcome.score is None or (outcome.verdict is Verdict.UNDECIDED and not trust_undecided_scores):
            return -math.inf if outcome.sample.defective else math.inf
        return outcome.score

    return np.asarray(rankdata([standing(outcome) for outcome in outcomes]))


def auroc(outcomes: Sequence[Outcome], *, trust_undecided_scores: bool = False) -> float | None:
    """None unless there are both good and defective frames."""
    labels = [outcome.sample.defective for outcome in outcomes]
    if len(set(labels)) < 2:
        return None
    return float(roc_auc_score(labels, ranks(outcomes, trust_undecided_scores=trust_undecided_scores)))


@dataclass(frozen=True)
class Figures:
    auroc: float | None
    auroc_from_scores: float | None
    """As `auroc`, but an undecided frame that has a score is ranked by it."""
    false_rejects: Rate | None
    recall: Rate | None
    recall_by_type: dict[str, Rate]
    located: Rate | None
    """Defective frames rejected with a box on the defect, among those whose defect has a labelled place."""
    passed_defective: Rate | None
    """Defective frames that were called OK: the misses that reach the customer."""
    undecided: dict[str, int]
    """How many frames had no verdict, by reason."""

    @classmethod
    def of(cls, outcomes: Sequence[Outcome]) -> Self:
        defective = [outcome for outcome in outcomes if outcome.sample.defective]
        by_type = {
            name: recall(outcome for outcome in defective if outcome.defect_type == name)
            for name in sorted({outcome.defect_type for outcome in defective})
        }
        return cls(
            auroc=auroc(outcomes),
            auroc_from_scores=auroc(outcomes, trust_undecided_scores=True),
            false_rejects=false_rejects(outcomes),
            recall=recall(outcomes),
            recall_by_type={name: rate for name, rate in by_type.items() if rate},
            located=Rate.of(
                (o for o in defective if o.located is not None), lambda o: o.correct and o.located
            ),
            passed_defective=Rate.of(defective, lambda o: o.verdict is Verdict.OK),
            undecided=dict(
                Counter(o.reason.word for o in outcomes if o.reason and o.verdict is Verdict.UNDECIDED)
            ),
        )
