"""Fits a classifier that names defects, on the autoencoder's bottleneck vectors."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import cv2
import numpy as np
from sklearn.linear_model import LogisticRegression

from tilewatch.records import CELL_PX, Defect, Mask, Pixels
from tilewatch.vision.detectors.base import Subject
from tilewatch.vision.embedding import Embedder
from tilewatch.vision.model_file import Model
from tilewatch.vision.scoring import find_defects
from tilewatch.vision.tiling import CROP_PX, crop_around
from tilewatch_training.learning.examples import defect_cells, examine, score_maps
from tilewatch_training.samples import Sample

MIN_EXAMPLES = 3
_MAX_TYPES = 64
_LARGEST_PX = 1024


def with_defect_types(model: Model, samples: Sequence[Sample], seed: int) -> Model:
    """The model as it is, unless at least two types have MIN_EXAMPLES frames each."""
    counts = Counter(sample.defect_type for sample in samples if sample.defect_type)
    types = {name for name, count in counts.most_common(_MAX_TYPES) if count >= MIN_EXAMPLES}
    if len(types) < 2:
        return model
    embedder, rng = Embedder(model), np.random.default_rng(seed)
    vectors, labels = [], []
    named = [sample for sample in samples if sample.defect_type in types]
    for sample, subject in examine("Learning defect types", model, named, every_detector=True):
        defect = _example(model, sample, subject)
        for pixels, box in _variations(subject.pixels, defect, rng):
            vectors.append(embedder.embed_defect(pixels, box))
            labels.append(sample.defect_type)
    if len(set(labels)) < 2:
        return model
    mean, spread = np.mean(vectors, axis=0), np.std(vectors, axis=0)
    spread += 0.1 * spread.mean() + 1e-6
    fitted = LogisticRegression(C=0.1, class_weight="balanced", max_iter=1000).fit(
        (vectors - mean) / spread, labels
    )
    weights = fitted.coef_.T / spread[:, None]
    classifier = np.vstack([weights, fitted.intercept_ - mean @ weights])
    if classifier.shape[1] == 1:  # Two classes share one column.
        classifier = np.hstack([-classifier, classifier])
    model = replace(model, arrays=model.arrays | {"types/classifier": classifier.astype(np.float32)})
    return model.with_spec(defect_types=tuple(map(str, fitted.classes_)))


def _variations(pixels: Pixels, defect: Defect, rng: np.random.Generator) -> Iterator[tuple[Pixels, Defect]]:
    """A few examples show few angles, and few places on the cell grid. A mirrored scratch is still one."""
    side = min(max(defect.width, defect.height), _LARGEST_PX) + 2 * CROP_PX
    crop = crop_around(pixels, defect.x + defect.width // 2, defect.y + defect.height // 2, side)
    width, height = min(defect.width, _LARGEST_PX), min(defect.height, _LARGEST_PX)
    for _ in range(4):
        crop, width, height = np.rot90(crop), height, width
        for mirrored in (crop.copy(), crop[::-1].copy()):
            for dx, dy, dw, dh in rng.integers(-6, 7, (4, 4)).tolist():
                w, h = max(CELL_PX, width + dw), max(CELL_PX, height + dh)
                yield mirrored, Defect((side - w) // 2 + dx, (side - h) // 2 + dy, w, h, 0)


def _example(model: Model, sample: Sample, subject: Subject) -> Defect:
    """The box that the line would report for this defect, or else the labelled one."""
    cells, doubtful = defect_cells(model, sample, subject)
    for defect in find_defects(score_maps(model, subject), subject.pixels.shape):
        if _inside(doubtful, defect).any():
            return defect
    x, y, width, height = (CELL_PX * n for n in cv2.boundingRect(cells.astype(np.uint8)))
    return Defect(x, y, width, height, 0)


def _inside(cells: Mask, defect: Defect) -> Mask:
    rows = slice(defect.y // CELL_PX, (defect.y + defect.height) // CELL_PX + 1)
    return cells[rows, defect.x // CELL_PX : (defect.x + defect.width) // CELL_PX + 1]
