"""Goes through training frames with the model so far, to find what it should learn next."""

import math
from collections.abc import Iterator, Sequence
from contextlib import closing

import cv2
import numpy as np

from tilewatch.records import CELL_PX, Floats, Mask
from tilewatch.vision.locator import Doubt
from tilewatch.vision.looks import Findings, Looks
from tilewatch.vision.model_file import Model
from tilewatch.vision.scoring import score_map
from tilewatch.vision.whole import STRIDE, in_view
from tilewatch_training.learning.patches import DEFECT, UNKNOWN, Patches, cut_patches, guide_of, highest_cells
from tilewatch_training.learning.survey import in_parallel, load_frame
from tilewatch_training.samples import Sample, truth_of

_HARD_PATCHES = 600
_REAL_PATCHES = 2000
_CODES_PER_FRAME = 64


def examine(label: str, model: Model, samples: Sequence[Sample]) -> Iterator[tuple[Sample, Findings]]:
    """Each frame that shows a part, as the daemon's own code sees it."""
    with closing(Looks(model)) as looks:
        answers = in_parallel(
            label, lambda s: looks.examine(load_frame(s, model.spec.preprocessing)), samples
        )
        for sample, found in zip(samples, answers, strict=True):
            if not isinstance(found, Doubt):
                yield sample, found


def hard_patches(model: Model, samples: Sequence[Sample]) -> list[Patches]:
    """The places on good frames that the tile look takes most for defects."""
    groups = []
    for sample, found in examine("Finding hard examples", model, samples):
        tile = found.evidence["tile"]
        count = min(max(2, _HARD_PATCHES // len(samples)), 2 + tile.raw.size // 4096)
        cells = highest_cells(tile.raw, tile.mask, count)
        # An operator said that what stands out most in this frame is harmless.
        cells = np.concatenate([cells, np.repeat(cells[:4], 8 * sample.relabelled)])
        groups.append(cut_patches(found.pixels, guide_of(found.pixels, found.placement), cells))
    return groups


def marked_cells(sample: Sample, shape: tuple[int, ...]) -> Mask | None:
    """The cells that the sample's mask or boxes touch. None if it has neither."""
    truth = truth_of(sample, shape[:2])
    if truth is None or not truth.any():
        return None
    whole_cells = np.pad(truth, [(0, -side % CELL_PX) for side in truth.shape])
    return np.asarray(
        whole_cells.reshape(-1, CELL_PX, whole_cells.shape[1] // CELL_PX, CELL_PX).any(axis=(1, 3))
    )


def defect_cells(model: Model, sample: Sample, found: Findings) -> tuple[Mask, Mask]:
    """The cells that hold the defect, and those that may. Without a mask, the model's own best guess."""
    marked = marked_cells(sample, found.pixels.shape)
    if marked is not None and sample.mask:
        return marked, marked
    doubtful = np.ones(found.placement.scored.shape, bool) if marked is None else marked
    maps = [score_map(found.evidence[look], model.spec.scales[look]) for look in ("tile", "whole")]
    heat = np.where(doubtful, cv2.blur(maps[0], (2, 2)) + maps[1], 0)
    return doubtful & (heat >= 0.8 * heat.max()), doubtful


def real_defects(model: Model, samples: Sequence[Sample], seed: int) -> tuple[list[Patches], list[Floats]]:
    """For each frame, patches around its defect for the tile look, and its codes for the whole-part look."""
    patches, codes, rng = [], [], np.random.default_rng(seed)
    view = model.spec.view
    code_cells = math.ceil(STRIDE * view.frame_px_per_px / CELL_PX)
    for sample, found in examine("Cutting real defects", model, samples):
        defective, doubtful = defect_cells(model, sample, found)
        guide = guide_of(found.pixels, found.placement)
        guide[doubtful], guide[defective] = UNKNOWN, DEFECT
        count = min(16, max(1, _REAL_PATCHES // len(samples)))
        patches.append(cut_patches(found.pixels, guide, rng.choice(np.flatnonzero(defective), count)))
        cover = cv2.blur(defective.astype(np.float32), (code_cells | 1,) * 2)
        marked = in_view((cover >= 0.5 * cover.max()).view(np.uint8), found.placement.pose, view)
        codes.append(rng.permutation(found.codes[marked])[:_CODES_PER_FRAME])
    return patches, codes
