"""A nearest-neighbour memory: says how unlike those of good parts each code of features is.

The memory has several shelves, each filled from different good parts. A code is compared with the mean of its
best matches on a few shelves, so that one odd training part excuses little. The difference is whitened: what
often differs between good parts counts less.
"""

import numpy as np

from tilewatch.records import Floats, Indices
from tilewatch.vision.model_file import Model

NEIGHBOURS = 4
BATCH = 32
"""Codes in one run of a graph. The answer then stays in the processor's cache."""
USUAL_SHARE = 0.5
"""This much of the error that good parts have at such a place is forgiven."""


def nearest(likeness: Floats) -> Indices:
    """From (codes, shelves, prototypes) to (codes, NEIGHBOURS): the best matches of the best shelves."""
    best = likeness.argmax(axis=2)
    values = np.take_along_axis(likeness, best[..., None], axis=2)[..., 0]
    shelves = np.argpartition(-values, NEIGHBOURS - 1, axis=1)[:, :NEIGHBOURS]
    return np.asarray(shelves * likeness.shape[2] + np.take_along_axis(best, shelves, axis=1))


def errors_of(differences: Floats, usual: Floats) -> Floats:
    """From whitened differences, and the usual error of each one's neighbours."""
    return np.asarray(np.sqrt(np.einsum("nc,nc->n", differences, differences)) - USUAL_SHARE * usual)


def likeness_to_defects(differences: Floats, defects: Floats) -> Floats:
    """How far each difference goes the way of a taught defect's. It only ever adds to the error."""
    return np.asarray((differences @ defects.T).max(axis=1, initial=0))


class Memory:
    def __init__(self, model: Model, detector: str) -> None:
        self.graphs = self._search, self._whiten = [
            model.graphs[f"{detector}/{n}"] for n in ("search", "whiten")
        ]
        prototypes, usual, steps, self._mean, self._defects = (
            model.arrays[f"{detector}/{name}"] for name in ("prototypes", "usual", "steps", "mean", "defects")
        )
        self._shelves, _, depth = prototypes.shape
        self._prototypes, self._usual = prototypes.reshape(-1, depth), usual.ravel()
        self._steps = steps / np.float32(NEIGHBOURS)

    def errors(self, codes: Floats) -> Floats:
        """One for each row. That of a typical code of a good part is 1."""
        padded = np.pad(codes, ((0, -len(codes) % BATCH), (0, 0)))
        batches = len(padded) // BATCH
        matched = np.concatenate(
            [
                nearest(self._search(batch).reshape(BATCH, self._shelves, -1))
                for batch in np.split(padded, batches)
            ]
        )
        expected = self._prototypes[matched].sum(axis=1, dtype=np.int16) * self._steps + self._mean
        # Only the difference is whitened. The rounding of a whole code would be magnified with it.
        differences = padded[:, : len(self._mean)] - expected
        whitened = np.concatenate([self._whiten(batch) for batch in np.split(differences, batches)])
        errors = errors_of(whitened, self._usual[matched].mean(axis=1))
        return (errors + likeness_to_defects(whitened, self._defects))[: len(codes)]
