"""The charts of the evaluation report. Each function returns a data URI."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from sklearn.metrics import roc_curve

from tilewatch_training.evaluation.attention import MeanHeatmap
from tilewatch_training.evaluation.figures import Figures, ranks
from tilewatch_training.evaluation.outcomes import Outcome
from tilewatch_training.reports.page import chart_uri

_GOOD, _DEFECTIVE, _INK = "#2166ac", "#d6604d", "#222222"
_LINEAR_UP_TO = 2


def _chart(width: float = 5.2, height: float = 3.7) -> tuple[Figure, Axes]:
    figure = Figure((width, height), layout="constrained")
    axes = figure.subplots()
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def roc(outcomes: Sequence[Outcome], figures: Figures) -> str | None:
    if not (figures.false_rejects and figures.recall):
        return None
    figure, axes = _chart()
    false_share, found_share, _ = roc_curve([o.sample.defective for o in outcomes], ranks(outcomes))
    axes.plot([0, 1], [0, 1], ":", color="#aaaaaa")
    axes.plot(false_share, found_share, color=_GOOD, linewidth=2, label=f"AUROC {figures.auroc:.3f}")
    axes.plot(
        figures.false_rejects.share, figures.recall.share, "o", color=_INK, label="the model's threshold"
    )
    axes.set(xlabel="False rejects", ylabel="Recall", xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(loc="lower right", frameon=False)
    return chart_uri(figure)


def score_histogram(outcomes: Sequence[Outcome]) -> str | None:
    """The axis is linear around the threshold and logarithmic past it, since gross defects score high."""
    scored = [(o.score, o.sample.defective) for o in outcomes if o.score is not None]
    if not scored:
        return None
    scores, defective = (np.array(column) for column in zip(*scored, strict=True))
    low, high = min(0, np.floor(scores.min() * 10) / 10), max(scores.max() * 1.05, _LINEAR_UP_TO * 1.1)
    doublings = np.log2(high / _LINEAR_UP_TO)
    beyond = np.geomspace(_LINEAR_UP_TO, high, 2 + int(doublings * 3))
    edges = np.concatenate([np.arange(low, _LINEAR_UP_TO - 0.05, 0.1), beyond]).tolist()
    figure, axes = _chart()
    axes.hist(scores[~defective], edges, color=_GOOD, alpha=0.75, label="good")
    axes.hist(scores[defective], edges, color=_DEFECTIVE, alpha=0.75, label="defective")
    axes.axvline(1, color=_INK, linestyle="--", label="threshold")
    axes.set_xscale("symlog", linthresh=_LINEAR_UP_TO, linscale=2)
    ticks = [tick for tick in (-1, 0, 0.5, 1, 1.5, 2, 5, 10, 30, 100, 1000) if low <= tick <= high]
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.set(xlabel=f"Score (logarithmic above {_LINEAR_UP_TO})", ylabel="Frames", xlim=(low, high))
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend(frameon=False)
    return chart_uri(figure)


def loss_curve(losses: Sequence[float]) -> str:
    figure, axes = _chart(3.6, 2.4)
    axes.plot(np.linspace(0, 1, len(losses)), losses, color=_GOOD)
    axes.set(xlabel="Share of the training run", ylabel="Loss")
    if min(losses) > 0 and max(losses) > 20 * min(losses):
        axes.set_yscale("log")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    return chart_uri(figure)


def mean_heatmap(heat: MeanHeatmap) -> str | None:
    if (means := heat.means()) is None:
        return None
    picture, warmth = means
    height, width = heat.frame_shape
    figure, axes = _chart(5.2, float(np.clip(0.7 + 3.7 * height / width, 2.6, 5.5)))
    extent = (0, width, height, 0)
    shown = axes.imshow(warmth, cmap="inferno", vmin=0, vmax=1, extent=extent)
    axes.imshow(picture, cmap="gray", alpha=0.3, extent=extent)
    axes.plot(*(np.array(heat.peaks) * (width, height)).T, "+", color="#4ff0ff", markersize=7)
    axes.set(xlabel="x in frame pixels", ylabel="y")
    figure.colorbar(shown, shrink=0.8, label="Mean score (1 is the threshold)")
    return chart_uri(figure)
