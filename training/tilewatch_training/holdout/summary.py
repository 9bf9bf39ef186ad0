"""The figures of a holdout: each round, the gap between the two splits, and what is validated."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np

from tilewatch_training.evaluation.figures import Figures, Interval, Rate, false_rejects, recall
from tilewatch_training.holdout.highlights import mean_bearing
from tilewatch_training.holdout.rounds import Scored
from tilewatch_training.holdout.splits import Round, Splits, value_on
from tilewatch_training.samples import Condition

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Targets:
    min_recall: float = 0.9
    max_false_rejects: float = 0.05


@dataclass(frozen=True)
class Shift:
    """How far the highlight lay from the nearest place where the model had seen it."""

    across_edge_px: float
    around_part_deg: float


@dataclass(frozen=True)
class RoundFigures:
    """From the scores, before the lighting guard, except for `guard_undecided`."""

    name: str
    figures: Figures
    scratch_recall: Rate | None
    highlight_recall: Rate | None
    guard_undecided: Rate | None
    saturated_share: float | None
    train_frames: int | None = None
    highlight_shift: Shift | None = None

    @classmethod
    def of(cls, name: str, scored: Sequence[Scored]) -> Self:
        outcomes = [item.outcome.before_guard() for item in scored]
        saturated = [item.highlight.saturated_share for item in scored if item.highlight]
        return cls(
            name,
            Figures.of(outcomes),
            scratch_recall=recall(o for o in outcomes if "scratch" in o.defect_type),
            highlight_recall=recall(
                s.outcome.before_guard() for s in scored if s.highlight and s.highlight.on_defect
            ),
            guard_undecided=Rate.of((item.outcome for item in scored), lambda outcome: outcome.guarded),
            saturated_share=float(np.mean(saturated)) if saturated else None,
        )

    @property
    def headline(self) -> dict[str, Rate | None]:
        return {
            "false_rejects": self.figures.false_rejects,
            "recall": self.figures.recall,
            "scratch_recall": self.scratch_recall,
            "highlight_recall": self.highlight_recall,
        }

    def shortfalls(self, targets: Targets, *, beyond_doubt: bool = False) -> list[str]:
        """Which targets are missed. With `beyond_doubt`, only those that the whole interval misses."""
        missed = []
        for name, rate in self.headline.items():
            if rate is None:
                continue
            low, high = rate.interval if beyond_doubt else (rate.share, rate.share)
            if low > targets.max_false_rejects if name == "false_rejects" else high < targets.min_recall:
                missed.append(f"{name.replace('_', ' ')} {rate}")
        if not self.figures.false_rejects:
            missed.append("no good frames were tested")
        if not self.figures.recall:
            missed.append("no defective frames were tested")
        return missed


@dataclass(frozen=True)
class Gap:
    """Held-out light minus the random split, with Newcombe's 95% interval."""

    difference: float
    interval: Interval

    @classmethod
    def between(cls, held_out: Rate, random: Rate) -> Self:
        difference = held_out.share - random.share
        below = math.hypot(held_out.share - held_out.interval[0], random.interval[1] - random.share)
        above = math.hypot(held_out.interval[1] - held_out.share, random.share - random.interval[0])
        return cls(difference, (difference - below, difference + above))


@dataclass(frozen=True)
class ConditionFigures:
    """One condition's frames in the round that left it out."""

    elevation_deg: float | None
    azimuth_deg: float | None
    level: float | None
    false_rejects: Rate | None
    recall: Rate | None
    validated: bool
    shortfalls: list[str]


@dataclass(frozen=True)
class Summary:
    axis: str
    targets: Targets
    rounds: list[RoundFigures]
    held_out: RoundFigures
    """All the rounds together."""
    random: RoundFigures
    gap: dict[str, Gap]
    conditions: list[ConditionFigures]

    @property
    def rows(self) -> list[RoundFigures]:
        return [*self.rounds, self.held_out, self.random]

    def to_record(self) -> dict[str, Any]:
        return {"format_version": FORMAT_VERSION, **asdict(self)}


def summarise(splits: Splits, scored: Sequence[Scored], targets: Targets) -> Summary:
    """A condition is validated when its round meets the targets and its own frames do not refute them."""
    places = _highlight_places(scored)

    def of_round(round_: Round) -> RoundFigures:
        figures = RoundFigures.of(round_.name, [item for item in scored if item.round == round_.name])
        return replace(figures, train_frames=len(round_.train), highlight_shift=_shift(round_, places))

    rounds = {value: of_round(round_) for value, round_ in splits.held_out.items()}
    unseen = [item for item in scored if item.round != splits.random.name]
    held_out, random = RoundFigures.of(f"every {splits.axis} held out", unseen), of_round(splits.random)
    gap = {
        name: Gap.between(rate, other)
        for name, rate in held_out.headline.items()
        if rate and (other := random.headline[name])
    }
    conditions = []
    for condition, items in _by_condition(unseen).items():
        round_figures = rounds[value_on(splits.axis, items[0].outcome.sample)]
        missed = [f"its round has {text}" for text in round_figures.shortfalls(targets)]
        missed = missed or RoundFigures.of("", items).shortfalls(targets, beyond_doubt=True)
        outcomes = [item.outcome.before_guard() for item in items]
        conditions.append(
            ConditionFigures(*condition, false_rejects(outcomes), recall(outcomes), not missed, missed)
        )
    return Summary(splits.axis, targets, list(rounds.values()), held_out, random, gap, conditions)


def _by_condition(scored: Sequence[Scored]) -> dict[Condition, list[Scored]]:
    groups = defaultdict(list)
    for item in scored:
        groups[item.outcome.sample.condition].append(item)
    return groups


def _highlight_places(scored: Sequence[Scored]) -> dict[Condition, tuple[float, float]]:
    """The highlight's usual inset and bearing, for the conditions under which most frames show one."""
    places = {}
    for condition, items in _by_condition(scored).items():
        found = [item.highlight for item in items if item.highlight and item.highlight.inset_px is not None]
        if 2 * len(found) > len(items):
            insets, bearings = np.array([(each.inset_px, each.bearing_deg) for each in found]).T
            places[condition] = float(np.median(insets)), mean_bearing(bearings)
    return places


def _shift(round_: Round, places: dict[Condition, tuple[float, float]]) -> Shift | None:
    """The largest shift among the round's test conditions."""
    seen, tested = (
        np.array([places[condition] for condition in {sample.condition for sample in side} & set(places)])
        for side in (round_.train, round_.test)
    )
    if not len(seen) or not len(tested):
        return None
    apart = tested[:, None] - seen
    across, around = np.abs(apart[..., 0]), np.abs((apart[..., 1] + 180) % 360 - 180)
    return Shift(float(across.min(axis=1).max()), float(around.min(axis=1).max()))
