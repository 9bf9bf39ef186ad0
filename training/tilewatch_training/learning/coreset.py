"""Chooses the few codes that stand for many."""

import numpy as np

from tilewatch.records import Floats, Indices


def coreset(points: Floats, count: int, rng: np.random.Generator, batch: int = 32) -> Indices:
    """The indices of points that cover the rest: each is about the farthest from those before it."""
    if len(points) <= count:
        return np.arange(len(points))
    norms = np.einsum("nc,nc->n", points, points)
    distances = np.full(len(points), np.inf, np.float32)
    chosen = new = [int(rng.integers(len(points)))]
    while len(chosen) < count:
        distances = np.minimum(distances, (norms[new, None] - 2 * points[new] @ points.T).min(axis=0) + norms)
        # Choosing a batch among the farthest few makes the pass over all points one matrix product.
        far = np.argsort(-distances, kind="stable")[: 8 * batch]
        left, between = distances[far], norms[far, None] + norms[far] - 2 * points[far] @ points[far].T
        new = []
        for _ in range(batch):
            new.append(int(far[best := left.argmax()]))
            left = np.minimum(left, between[best])
        chosen = chosen + new
    return np.array(chosen[:count])
