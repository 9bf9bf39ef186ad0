"""The page that `evaluate --report` writes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from tilewatch.records import Floats, FrameResult, Mask, Pixels
from tilewatch.support.parallel import in_order
from tilewatch.vision.heatmap import overlay, upsample
from tilewatch.vision.inspector import Inspector
from tilewatch_training.evaluation.figures import ranks
from tilewatch_training.evaluation.outcomes import LabelledFrame, Outcome
from tilewatch_training.evaluation.run import Evaluation
from tilewatch_training.reports import charts
from tilewatch_training.reports.page import picture_uri, render_page

_CASES = 6
_CLOSE_CALLS = 3
_OVERVIEW_PX = 720
_CLOSE_UP_PX = 160
_TRUTH_COLOUR = (60, 255, 120)


@dataclass(frozen=True)
class Case:
    """One frame in pictures. Those that could not be made are None."""

    outcome: Outcome
    overview: str | None = None
    close_up: str | None = None
    close_up_heat: str | None = None
    tile: str | None = None
    reconstruction: str | None = None


def evaluation_page(evaluation: Evaluation, inspector: Inspector, data: Path) -> str:
    """The few frames that are shown are read and inspected again, so that none had to be kept."""
    outcomes = evaluation.outcomes
    ordered = [outcomes[index] for index in np.argsort(ranks(outcomes), kind="stable")]
    good = [outcome for outcome in reversed(ordered) if not outcome.sample.defective]
    defective = [outcome for outcome in ordered if outcome.sample.defective]
    commonest = Counter(outcome.defect_type for outcome in defective).most_common()
    kinds = [good] + [[o for o in defective if o.defect_type == name] for name, _ in commonest]
    scored_kinds = [[outcome for outcome in kind if outcome.score is not None] for kind in kinds]
    typical = [kind[len(kind) // 2] for kind in scored_kinds if kind][:_CASES]
    return render_page(
        "evaluation.html",
        evaluation=evaluation,
        figures=evaluation.figures,
        training=inspector.spec.training,
        data=data,
        roc=charts.roc(outcomes, evaluation.figures),
        histogram=charts.score_histogram(outcomes),
        losses={name: charts.loss_curve(v) for name, v in inspector.spec.training.losses.items() if v},
        heat={
            "Good frames": charts.mean_heatmap(evaluation.good_heat),
            "Defective frames": charts.mean_heatmap(evaluation.defective_heat),
        },
        misses=_cases(inspector, _worst(defective)),
        false_rejects=_cases(inspector, _worst(good)),
        typical=_cases(inspector, typical),
    )


def _worst(ordered: list[Outcome]) -> list[Outcome]:
    """The errors, with wrong verdicts before undecided ones, filled up with the closest calls."""
    wrong = sorted((o for o in ordered if not o.correct), key=lambda outcome: outcome.detail is not None)
    return (wrong + [o for o in ordered if o.correct])[: min(max(len(wrong), _CLOSE_CALLS), _CASES)]


def _cases(inspector: Inspector, outcomes: Sequence[Outcome]) -> list[Case]:
    return [
        _case(inspector, frame)
        for frame in in_order(LabelledFrame.read, [outcome.sample for outcome in outcomes])
    ]


def _case(inspector: Inspector, frame: LabelledFrame) -> Case:
    outcome, result = frame.inspect(inspector)
    if frame.pixels is None:
        return Case(outcome)
    if result.heatmap is None:
        # The model may have refused the frame's format, so it is shown without the model's help.
        stretched = (frame.pixels * (255 / max(frame.pixels.max(), 255))).astype(np.uint8)
        return Case(outcome, picture_uri(overlay(stretched, result, _OVERVIEW_PX)))
    pixels = inspector.conform(frame.pixels)
    x, y = _point_of_interest(frame.truth, result, pixels.shape)
    rows, columns = (_span(at, side) for at, side in ((y, pixels.shape[0]), (x, pixels.shape[1])))
    overview = overlay(pixels, result, _OVERVIEW_PX)
    heat = _heat_over(pixels[rows, columns], upsample(result.heatmap, pixels.shape)[rows, columns])
    if frame.truth is not None:
        _outline(heat, frame.truth[rows, columns])
        _outline(overview, frame.truth)
    scale = overview.shape[1] / pixels.shape[1]
    corner, far = (
        (round(c * scale), round(r * scale))
        for c, r in ((columns.start, rows.start), (columns.stop, rows.stop))
    )
    cv2.rectangle(overview, corner, far, (255, 255, 255), 2)
    tile, reconstruction = inspector.reconstruct(frame.pixels, x, y)
    return Case(
        outcome,
        overview=picture_uri(overview),
        close_up=picture_uri(pixels[rows, columns], lossless=True),
        close_up_heat=picture_uri(heat, lossless=True),
        tile=picture_uri(tile),
        reconstruction=picture_uri(reconstruction),
    )


def _heat_over(crop: Pixels, scores: Floats) -> Pixels:
    """Unlike the station's overlay, this shows scores far below the threshold, which is where misses lie."""
    colours = cv2.applyColorMap((255 * np.clip(scores, 0, 1)).astype(np.uint8), cv2.COLORMAP_INFERNO)
    return np.ascontiguousarray(0.55 * colours[..., ::-1] + 0.45 * np.atleast_3d(crop), np.uint8)


def _point_of_interest(truth: Mask | None, result: FrameResult, shape: tuple[int, ...]) -> tuple[int, int]:
    """The middle of the labelled defect, else the hottest point."""
    if truth is not None and truth.any():
        rows, columns = np.nonzero(truth)
        middle = np.argmin(np.abs(rows - rows.mean()) + np.abs(columns - columns.mean()))
        return int(columns[middle]), int(rows[middle])
    assert result.heatmap is not None
    height, width = result.heatmap.shape
    row, column = np.unravel_index(np.argmax(result.heatmap), (height, width))
    return int((column + 0.5) * shape[1] / width), int((row + 0.5) * shape[0] / height)


def _span(centre: int, side: int) -> slice:
    start = max(min(centre - _CLOSE_UP_PX // 2, side - _CLOSE_UP_PX), 0)
    return slice(start, min(start + _CLOSE_UP_PX, side))


def _outline(picture: Pixels, truth: Mask) -> None:
    """Draw around the defect, a few pixels clear of it so that it stays visible."""
    marked = cv2.resize(truth.astype(np.float32), picture.shape[1::-1], interpolation=cv2.INTER_AREA) > 0
    grown = cv2.dilate(marked.view(np.uint8), cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (9, 9)))
    cv2.drawContours(
        picture, cv2.findContours(grown, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0], -1, _TRUTH_COLOUR
    )
