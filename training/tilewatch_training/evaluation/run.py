"""Runs a model over labelled frames, one at a time, and gathers the figures."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from tilewatch.errors import DataError
from tilewatch.records import FrameResult, ModelId, Reason
from tilewatch.support.parallel import in_order
from tilewatch.vision.heatmap import upsample
from tilewatch.vision.inspector import Inspector
from tilewatch_training.evaluation.attention import MeanHeatmap
from tilewatch_training.evaluation.figures import Figures
from tilewatch_training.evaluation.outcomes import LabelledFrame, Outcome
from tilewatch_training.evaluation.pixels import PixelFigures, PixelTally
from tilewatch_training.samples import Sample, file_hash

FORMAT_VERSION = 1

_PIXELS_OF_UNREADABLE_FRAME = 4096 * 3000


@dataclass(frozen=True)
class Evaluation:
    model: ModelId
    outcomes: list[Outcome]
    left_out: list[Sample]
    """Frames that the model was trained on, and other frames of the same physical parts."""
    figures: Figures
    pixels: PixelFigures | None
    good_heat: MeanHeatmap
    defective_heat: MeanHeatmap

    @property
    def unreadable(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.reason is Reason.UNREADABLE]

    def notes(self) -> list[str]:
        """What a reader must know to judge the figures."""
        figures, notes = self.figures, []
        if self.left_out:
            notes.append(
                f"{len(self.left_out)} frames are left out of every figure, because the model was trained on "
                "them or on the same physical parts."
            )
        if not figures.false_rejects:
            notes.append("There are no unseen good frames, so AUROC and false rejects are not known.")
        if not figures.recall:
            notes.append("There are no unseen defective frames, so AUROC and recall are not known.")
        if figures.undecided:
            reasons = ", ".join(f"{count} {reason}" for reason, count in figures.undecided.items())
            notes.append(f"Undecided: {reasons}. Each counts as a false reject or a miss, in AUROC too.")
        if self.pixels and figures.recall and (bare := figures.recall.total - self.pixels.masked_frames):
            notes.append(f"{bare} defective frames have no mask, and are left out of the pixel figures.")
        return notes

    def to_record(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "model": asdict(self.model),
            **asdict(self.figures),
            "pixels": asdict(self.pixels) if self.pixels else None,
            "notes": self.notes(),
            "left_out": [str(sample.path) for sample in self.left_out],
            "frames": [
                {
                    "source": str(outcome.sample.path),
                    "label": "defective" if outcome.sample.defective else "good",
                    "defect_type": outcome.sample.defect_type,
                    "verdict": outcome.verdict.value,
                    "reason": outcome.reason.word if outcome.reason else None,
                    "score": outcome.score,
                    "located": outcome.located,
                }
                for outcome in self.outcomes
            ],
        }


def evaluate(
    inspector: Inspector, samples: Sequence[Sample], on_frame: Callable[[], object] = lambda: None
) -> Evaluation:
    """Frames that the model has learned from are recognised by their bytes, and left out."""
    learned = set(inspector.spec.training.file_hashes)
    seen_parts = {sample.part for sample in samples if file_hash(sample) in learned}
    unseen = sorted((s for s in samples if s.part not in seen_parts), key=lambda sample: sample.defective)
    if not unseen:
        raise DataError(
            f"The model was trained on all {len(samples)} of these frames, or on the same parts, so they "
            "prove nothing. Evaluate on other parts."
        )
    tally = PixelTally() if any(sample.mask for sample in unseen) else None
    heat = {False: MeanHeatmap(), True: MeanHeatmap()}
    outcomes = []
    for frame in in_order(LabelledFrame.read, unseen):
        outcome, result = frame.inspect(inspector)
        outcomes.append(outcome)
        if frame.pixels is not None and result.heatmap is not None:
            heat[frame.sample.defective].add(frame.pixels, result.heatmap)
        if tally:
            _tally_pixels(tally, frame, result)
        on_frame()
    left_out = [sample for sample in samples if sample.part in seen_parts]
    pixels = tally.figures() if tally else None
    return Evaluation(
        inspector.model, outcomes, left_out, Figures.of(outcomes), pixels, heat[False], heat[True]
    )


def _tally_pixels(tally: PixelTally, frame: LabelledFrame, result: FrameResult) -> None:
    scores, count = None, _PIXELS_OF_UNREADABLE_FRAME
    if frame.pixels is not None:
        height, width = frame.pixels.shape[:2]
        scores = None if result.heatmap is None else upsample(result.heatmap, (height, width))
        count = height * width
    if not frame.sample.defective:
        tally.add_good(scores, count)
    elif frame.sample.mask and frame.truth is not None:
        tally.add_defective(scores, frame.truth)
