"""Sets a model's thresholds, and reviews the training frames with the finished model."""

from collections.abc import Mapping, Sequence
from contextlib import closing

from tilewatch.errors import DataError
from tilewatch.records import Verdict
from tilewatch.vision.inspector import Inspector
from tilewatch.vision.model_file import Model
from tilewatch.vision.spec import Look
from tilewatch_training.learning.examples import examine
from tilewatch_training.learning.survey import in_parallel
from tilewatch_training.learning.thresholds import set_scales, what_it_proves
from tilewatch_training.samples import Sample

_LISTED = 20


def calibrated(model: Model, held_out: Sequence[Sample], rate: float) -> tuple[Model, list[Sample], str]:
    """The model with its scales, the held-out frames that fail them, and what that proves."""
    seen = [
        (sample, {look: evidence.peak for look, evidence in found.evidence.items()})
        for sample, found in examine("Setting the threshold", model, held_out)
    ]
    if len(seen) < 3:
        raise DataError("Too few good frames show one whole part to set a threshold. Capture more.")
    resolutions: dict[Look, float] = {
        "tile": model.graphs["tile"].output.scale * model.arrays["tile/channel_weights"][0],
        "whole": model.graphs["memory"].output.scale / 8,
        "outline": 0.5,
    }
    scales = set_scales({look: [peaks[look] for _, peaks in seen] for look in seen[0][1]}, resolutions, rate)
    failed = [s for s, peaks in seen if any(peak > scales[look].threshold for look, peak in peaks.items())]
    proof = what_it_proves(len({s.part for s, _ in seen}), len({s.part for s in failed}), rate)
    return model.with_spec(scales=scales), failed, proof


def review(
    model: Model, good: Sequence[Sample], defective: Sequence[Sample], oddness: Mapping[Sample, float]
) -> list[str]:
    """Warnings about good frames that look defective, and known defects that would pass."""
    samples = [*good, *defective]
    with closing(Inspector(model)) as inspector:
        results = in_parallel(
            "Checking the training frames", lambda s: inspector.inspect_file(s.path), samples
        )
        doubted, passing = [], []
        for sample, result in zip(samples, results, strict=True):
            if sample.defective and result.verdict is Verdict.OK:
                passing.append(f"{sample.path} (score {result.score:.2f})")
            elif not sample.defective and result.verdict is Verdict.REJECT:
                at = f", at x {result.defects[0].x}, y {result.defects[0].y}" if result.defects else ""
                doubted.append(f"{sample.path} (score {result.score:.2f}{at})")
            elif not sample.relabelled and oddness.get(sample, 0) > model.spec.scales["whole"].threshold:
                doubted.append(f"{sample.path} (unlike every other frame)")
    if len(doubted) > _LISTED:
        doubted[_LISTED:] = [f"and {len(doubted) - _LISTED} more"]
    lists = {
        "These good frames look defective. Remove any that really are, and train again:": doubted,
        "These known defects would PASS with this model. Do not use it until you know why:": passing,
    }
    return ["\n  ".join([heading, *files]) for heading, files in lists.items() if files]
