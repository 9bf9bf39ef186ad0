"""Goes through training frames with the model so far, to find what it should learn next."""

from collections.abc import Iterator, Sequence
from contextlib import closing

import cv2
import numpy as np

from tilewatch.records import CELL_PX, Floats, Mask
from tilewatch.vision.detectors import DETECTORS
from tilewatch.vision.detectors.base import Subject
from tilewatch.vision.examiner import Examiner
from tilewatch.vision.locator import Doubt
from tilewatch.vision.model_file import Model
from tilewatch.vision.scoring import highest_cells, score_map
from tilewatch_training.learning.memory_training import MemoryTrainer
from tilewatch_training.learning.patches import DEFECT, PATCH_CELLS, UNKNOWN, Patches, cut_patches, guide_of
from tilewatch_training.learning.survey import in_parallel, load_frame
from tilewatch_training.samples import Sample, truth_of

_HARD_PATCHES = 600
_REAL_PATCHES = 2000
_WITHOUT_MEMORY = ("tile", "outline")
_VISIBLE_SCORE = 0.7
"""A defect that nobody marked, and that scores less, cannot be placed well enough to be remembered."""


def examine(
    label: str, model: Model, samples: Sequence[Sample], every_detector: bool = False
) -> Iterator[tuple[Sample, Subject]]:
    """Each frame that shows a part, as the daemon's own code sees it."""
    if not samples:
        return
    kinds = [
        kind for kind in DETECTORS if kind.is_in(model) and (every_detector or kind.name in _WITHOUT_MEMORY)
    ]
    with closing(Examiner(model, [kind(model) for kind in kinds])) as examiner:
        answers = in_parallel(
            label, lambda s: examiner.examine(load_frame(s, model.spec.preprocessing)), samples
        )
        for sample, found in zip(samples, answers, strict=True):
            if not isinstance(found, Doubt):
                yield sample, found.subject


def hard_patches(model: Model, samples: Sequence[Sample]) -> Iterator[Patches]:
    """The places on good frames that the tile detector takes most for defects."""
    for sample, subject in examine("Finding hard examples", model, samples):
        tile = subject.evidence["tile"]
        count = min(max(2, _HARD_PATCHES // len(samples)), 2 + tile.raw.size // 4096)
        cells = highest_cells(tile.raw, tile.mask, count, PATCH_CELLS // 3)
        # An operator said that what stands out most in this frame is harmless.
        cells = np.concatenate([cells, np.repeat(cells[:4], 8 * sample.relabelled)])
        yield cut_patches(subject.pixels, guide_of(subject.pixels, subject.placement), cells)


def marked_cells(sample: Sample, shape: tuple[int, ...]) -> Mask | None:
    """The cells that the sample's mask or boxes touch. None if it has neither."""
    truth = truth_of(sample, shape[:2])
    if truth is None or not truth.any():
        return None
    whole_cells = np.pad(truth, [(0, -side % CELL_PX) for side in truth.shape])
    return np.asarray(
        whole_cells.reshape(-1, CELL_PX, whole_cells.shape[1] // CELL_PX, CELL_PX).any(axis=(1, 3))
    )


def score_maps(model: Model, subject: Subject) -> dict[str, Floats]:
    scales = model.spec.scales
    return {
        kind.name: score_map(subject.evidence[kind.name], scales[kind.name])
        for kind in DETECTORS
        if kind.is_in(model)
    }


def defect_cells(model: Model, sample: Sample, subject: Subject) -> tuple[Mask, Mask]:
    """The cells that hold the defect, and those that may. Without a mask, the model's own best guess."""
    marked = marked_cells(sample, subject.pixels.shape)
    if marked is not None and sample.mask:
        return marked, marked
    doubtful = np.ones(subject.placement.scored.shape, bool) if marked is None else marked
    maps = score_maps(model, subject)
    heat = np.where(doubtful, cv2.blur(maps["tile"], (2, 2)) + maps["whole"], 0)
    return doubtful & (heat >= 0.8 * heat.max()), doubtful


def real_patches(model: Model, samples: Sequence[Sample], seed: int) -> list[Patches]:
    """For each frame, patches around its defect for the tile network."""
    patches, rng = [], np.random.default_rng(seed)
    for sample, subject in examine("Cutting real defects", model, samples, every_detector=True):
        defective, doubtful = defect_cells(model, sample, subject)
        guide = guide_of(subject.pixels, subject.placement)
        guide[doubtful], guide[defective] = UNKNOWN, DEFECT
        count = min(16, max(1, _REAL_PATCHES // len(samples)))
        patches.append(cut_patches(subject.pixels, guide, rng.choice(np.flatnonzero(defective), count)))
    return patches


def teach(model: Model, samples: Sequence[Sample], memories: Sequence[MemoryTrainer]) -> None:
    """Show the memories every known defect that can be placed."""
    for sample, subject in examine("Learning the known defects", model, samples, every_detector=True):
        cells = marked_cells(sample, subject.pixels.shape)
        if cells is None and max(heat.max() for heat in score_maps(model, subject).values()) > _VISIBLE_SCORE:
            cells, _ = defect_cells(model, sample, subject)
        if cells is not None:
            for memory in memories:
                memory.teach(subject, cells, len(samples))
    for memory in memories:
        memory.finish_teaching()
