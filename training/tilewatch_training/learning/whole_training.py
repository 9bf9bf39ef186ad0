"""Fits the whole-part look: a bottleneck on pretrained features, and a memory of good codes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import keras
import numpy as np
import tensorflow as tf

from tilewatch.records import Floats, Pixels
from tilewatch.vision import whole
from tilewatch.vision.graph import Graph
from tilewatch_training.learning.augmentation import Augmenter
from tilewatch_training.learning.backbone import Weights, fixed_conv, stages
from tilewatch_training.learning.quantise import Exported, export_int8, scaled
from tilewatch_training.learning.survey import in_parallel

DEPTH = 128
PROTOTYPES = 4096
_CANDIDATES = 100_000
_ENOUGH_VIEWS = 120
"""A smaller set is filled up to this with augmented views."""


class WholeLook(NamedTuple):
    encoder: Exported
    memory: Exported
    usual_error: float


def fit_whole_look(
    views: Pixels,
    scored: Pixels,
    important: Sequence[bool],
    weights: Weights,
    augmenter: Augmenter,
    seed: int,
) -> WholeLook:
    """Every code of an `important` view may enter the memory. Of the others, a sample may."""
    rng = np.random.default_rng(seed)
    some = np.sort(rng.permutation(len(views))[:40])
    encoder = _fit_encoder(views[some], scored[some], weights, rng)
    count = max(len(views) * (3 if augmenter.moves else 1), _ENOUGH_VIEWS)

    def codes_of(number: int) -> Floats:
        view_rng, index = np.random.default_rng([seed, number]), number % len(views)
        view, mask = views[index], scored[index]
        if number >= len(views):
            view, mask = _augmented(view, mask, augmenter, view_rng)
        codes = whole.encode(encoder.graph, whole.levelled(view, mask))[mask]
        return (
            codes
            if important[index] and number < len(views)
            else view_rng.permutation(codes)[: max(8, _CANDIDATES // count)]
        )

    candidates = np.concatenate(list(in_parallel("Learning the whole part", codes_of, range(count))))
    probes = [whole.encode(encoder.graph, view) for view in _examples(views[some], scored[some], rng)]
    memory = _export_memory(coreset(candidates, PROTOTYPES, rng), probes)
    return WholeLook(encoder, memory, _usual_error(memory.graph, candidates, probes[0].shape, rng))


def _augmented(
    view: Pixels, mask: Pixels, augmenter: Augmenter, rng: np.random.Generator
) -> tuple[Pixels, Pixels]:
    guide = cv2.resize(mask.view(np.uint8), view.shape[1::-1], interpolation=cv2.INTER_NEAREST)
    view, guide = augmenter.move(view, guide, rng)
    middle = whole.STRIDE // 2
    return np.clip(augmenter.tone(view, rng), 0, 255).astype(np.uint8), guide[
        middle :: whole.STRIDE, middle :: whole.STRIDE
    ] > 0


def _examples(views: Pixels, scored: Pixels, rng: np.random.Generator) -> list[Pixels]:
    """Good views, and views with stark blots, so that the int8 ranges have room for faults."""
    examples = [whole.levelled(views[n % len(views)], scored[n % len(views)]) for n in range(12)]
    for example in examples[::2]:
        for centre in rng.integers(example.shape[1::-1], size=(6, 2)).tolist():
            cv2.circle(
                example, centre, int(rng.integers(3, 20)), rng.integers(256, size=3).tolist(), cv2.FILLED
            )
    return examples


def _smoothed(x: Any) -> Any:
    layer = keras.layers.DepthwiseConv2D(
        3, padding="same", use_bias=False, depthwise_initializer=keras.initializers.Constant(1 / 9)
    )
    return layer(x)


def _doubled(x: Any) -> Any:
    return keras.layers.UpSampling2D(2, interpolation="bilinear")(x)


def _fit_encoder(views: Pixels, scored: Pixels, weights: Weights, rng: np.random.Generator) -> Exported:
    """The bottleneck is the best linear one, found in closed form: the features' principal components."""
    image = keras.Input((*views.shape[1:3], views.shape[3] if views.ndim == 4 else 1))
    fine, coarse = stages(image, weights)
    both = keras.Model(image, keras.layers.Concatenate()([_smoothed(fine), _doubled(coarse)]))
    extract = tf.function(both, autograph=False)
    features = np.concatenate(
        [
            extract(scaled(whole.levelled(view, mask)).reshape(1, *image.shape[1:])).numpy()[0][mask]
            for view, mask in zip(views, scored, strict=True)
        ]
    )
    mean = features.mean(axis=0)
    variances, axes = np.linalg.eigh(np.cov(features, rowvar=False))
    variances, axes = variances[-(DEPTH - 2) :], axes[:, -(DEPTH - 2) :]
    # Halfway to whitening: faint directions count for more, without their noise taking over.
    gains = (variances + 0.02 * variances.mean() + 1e-9) ** -0.25
    projection = np.pad(axes * gains / np.sqrt((variances * gains**2).sum() + 1e-9), ((0, 0), (0, 2)))

    def projected(x: Any, rows: slice) -> Any:
        return fixed_conv(x, projection[None, None, rows], -mean[rows] @ projection[rows])

    split = fine.shape[-1]
    code = _smoothed(projected(fine, slice(split))) + _doubled(projected(coarse, slice(split, None)))
    return export_int8(
        "encoder", keras.Model(image, code), [scaled(v) for v in _examples(views, scored, rng)]
    )


def coreset(points: Floats, count: int, rng: np.random.Generator, batch: int = 32) -> Floats:
    """Points that cover the rest: each next one is about the farthest from those already chosen."""
    if len(points) <= count:
        return points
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
    return points[chosen[:count]]


def _export_memory(prototypes: Floats, probes: list[Floats]) -> Exported:
    """For each code z, the largest z·p − |p|²/2 over the prototypes p, plus whole.MEMORY_LIFT."""
    codes = keras.Input(probes[0].shape)
    bias = whole.MEMORY_LIFT - np.square(prototypes).sum(axis=1) / 2
    # Only the largest value counts, so the ReLU gives the int8 steps of all the low ones to it.
    likeness = fixed_conv(codes, prototypes.T[None, None], bias, relu=True)
    nearest = keras.layers.Lambda(lambda x: tf.reduce_max(x, axis=-1))(likeness)
    return export_int8("memory", keras.Model(codes, nearest), probes, takes_bytes=False)


def _usual_error(
    memory: Graph, candidates: Floats, shape: tuple[int, ...], rng: np.random.Generator
) -> float:
    errors = whole.restoration_error(memory, candidates[rng.integers(len(candidates), size=shape[:2])])
    return float(errors.mean())
