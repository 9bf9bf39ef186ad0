"""Fits the whole-part look: a bottleneck on pretrained features, and a memory of good codes."""

from collections import Counter
from typing import Any, NamedTuple

import cv2
import keras
import numpy as np
import tensorflow as tf
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import pairwise_distances_argmin_min

from tilewatch.records import Floats, Mask, Pixels
from tilewatch.vision import whole
from tilewatch.vision.spec import View
from tilewatch_training.learning.augmentation import Augmenter
from tilewatch_training.learning.backbone import Weights, fixed_conv, stages
from tilewatch_training.learning.coreset import coreset
from tilewatch_training.learning.preparation import Prepared
from tilewatch_training.learning.quantise import Exported, export_int8, scaled
from tilewatch_training.learning.survey import in_parallel
from tilewatch_training.samples import Sample

DEPTH = 128
PROTOTYPES = 4096
_PLACE_WEIGHT = 3.0
_DEFECT_HEAD_GAIN = 0.08
"""One deviation of the head on good codes, as a share of their usual error. It must not drown that."""
_ODD_FRAMES = 40
_CANDIDATES = 100_000
_ENOUGH_VIEWS = 120
"""A smaller set is filled up to this with augmented views."""


Picture = tuple[Pixels, Mask]
"""A view, and which of its codes are scored."""


class WholeLook(NamedTuple):
    view: View
    encoder: Exported
    memory: Exported
    usual_error: float
    good_codes: Floats
    oddness: dict[Sample, float]
    """The raw scores that the oddest training frames would have, had the memory not learned them."""


def fit_whole_look(
    prepared: Prepared,
    weights: Weights,
    augmenter: Augmenter,
    seed: int,
) -> WholeLook:
    """Every code of a relabelled frame may enter the memory. Of the other frames, a sample may."""
    views, scored = prepared.views, prepared.views_scored
    material = not prepared.settled.backdrop and _has_no_layout(views[:48])
    spec = prepared.settled.view.model_copy(
        update={
            # A feature in the wrong place is a fault, unless turned pictures count as good.
            "place_weight": 0.0 if augmenter.turns_and_flips else _PLACE_WEIGHT,
            "baseline_share": 0.5 if material else 0.0,
        }
    )
    rng = np.random.default_rng(seed)
    count = max(len(views) * (4 if augmenter.moves else 1), _ENOUGH_VIEWS)

    def picture(number: int) -> Picture:
        """The training views come first, then augmented ones."""
        view, mask = views[number % len(views)], scored[number % len(views)]
        if number >= len(views):
            view, mask = _augmented(view, mask, augmenter, np.random.default_rng([seed, number]))
        return whole.levelled(view, mask), mask

    def codes_of(number: int) -> Floats:
        view, mask = picture(number)
        codes = whole.encode(encoder.graph, view, spec)[mask]
        if number < len(views) and prepared.split.fit[number].relabelled:
            return codes
        return np.random.default_rng([seed, number]).permutation(codes)[: max(8, _CANDIDATES // count)].copy()

    some = [picture(number) for number in rng.permutation(count)[:48]]
    examples = _with_blots([view for view, _ in some[:12]], rng)
    encoder = _fit_encoder(some, examples, weights, whitening=1.0 if material else 0.5)
    groups = list(in_parallel("Learning the whole part", codes_of, range(count)))
    candidates = np.concatenate(groups)
    chosen = coreset(candidates, PROTOTYPES, rng)
    prototypes = candidates[chosen]
    probes = [whole.encode(encoder.graph, view, spec) for view in examples]
    memory = _export_memory(prototypes, probes)
    good_codes = candidates[rng.integers(len(candidates), size=(30, *probes[0].shape[:2]))]
    usual_error = float(whole.restoration_error(memory.graph, good_codes[0]).mean())
    owners = np.repeat(np.arange(count) % len(views), list(map(len, groups)))[chosen]

    def peak_among_others(number: int) -> float:
        view, mask = picture(number)
        codes = whole.encode(encoder.graph, view, spec)
        error = pairwise_distances_argmin_min(codes.reshape(-1, DEPTH), prototypes[owners != number])[1]
        return float(whole.smoothed(error.reshape(mask.shape) - usual_error, mask, spec).max())

    # An odd frame shows in how many prototypes it took to cover it.
    odd = [number for number, _ in Counter(owners.tolist()).most_common(_ODD_FRAMES)]
    oddness = {prepared.split.fit[number]: peak_among_others(number) for number in odd}
    return WholeLook(spec, encoder, memory, usual_error, good_codes.reshape(-1, DEPTH), oddness)


def _has_no_layout(views: Pixels) -> bool:
    """Whether the pictures have little in common at the same place, as with a sheet or a web."""
    pixels = views.astype(np.float32)
    pixels -= pixels.mean(axis=(1, 2), keepdims=True)
    return bool(pixels.mean(axis=0).var() < 0.25 * pixels.var())


def fit_defect_head(look: WholeLook, defect_codes: Floats) -> Floats:
    """Weights and a bias that pick out codes like those of real defects, wherever in the view they are."""
    codes = np.vstack([look.good_codes, defect_codes])
    codes[:, -2:] = 0
    defective = np.arange(len(codes)) >= len(look.good_codes)
    weights = LogisticRegression(C=0.03, class_weight="balanced").fit(codes, defective).coef_[0]
    good = codes[~defective] @ weights
    gain = _DEFECT_HEAD_GAIN * look.usual_error / (good.std() + 1e-9)
    return np.asarray(gain * np.append(weights, -good.mean()), np.float32)


def _augmented(view: Pixels, mask: Mask, augmenter: Augmenter, rng: np.random.Generator) -> Picture:
    guide = cv2.resize(mask.view(np.uint8), view.shape[1::-1], interpolation=cv2.INTER_NEAREST)
    view, guide = augmenter.move(view, guide, rng)
    middle = whole.STRIDE // 2
    return augmenter.tone(view, rng).astype(np.uint8), guide[
        middle :: whole.STRIDE, middle :: whole.STRIDE
    ] > 0


def _with_blots(views: list[Pixels], rng: np.random.Generator) -> list[Pixels]:
    """Copies, half of them with stark blots, so that the int8 ranges have room for faults."""
    examples = [view.copy() for view in views]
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


def _fit_encoder(
    pictures: list[Picture], examples: list[Pixels], weights: Weights, whitening: float
) -> Exported:
    """The bottleneck is the best linear one, found in closed form: the features' principal components."""
    shape = np.atleast_3d(examples[0]).shape
    image = keras.Input(shape)
    fine, coarse = stages(image, weights)
    both = keras.Model(image, keras.layers.Concatenate()([_smoothed(fine), _doubled(coarse)]))
    extract = tf.function(both, autograph=False)
    features = np.concatenate(
        [extract(scaled(v).reshape(1, *shape)).numpy()[0][mask] for v, mask in pictures]
    )
    mean = features.mean(axis=0)
    variances, axes = np.linalg.eigh(np.cov(features, rowvar=False))
    variances, axes = variances[-(DEPTH - 2) :], axes[:, -(DEPTH - 2) :]
    # On plain material the strong directions are only grain. On a part they are its features.
    gains = (variances + 0.02 * variances.mean() + 1e-9) ** (-whitening / 2)
    projection = np.pad(axes * gains / np.sqrt((variances * gains**2).sum() + 1e-9), ((0, 0), (0, 2)))

    def projected(x: Any, rows: slice) -> Any:
        return fixed_conv(x, projection[None, None, rows], -mean[rows] @ projection[rows])

    split = fine.shape[-1]
    code = _smoothed(projected(fine, slice(split))) + _doubled(projected(coarse, slice(split, None)))
    return export_int8("encoder", keras.Model(image, code), [scaled(view) for view in examples])


def _export_memory(prototypes: Floats, probes: list[Floats]) -> Exported:
    """For each code z, the largest z·p − |p|²/2 over the prototypes p, plus whole.MEMORY_LIFT."""
    codes = keras.Input(probes[0].shape)
    bias = whole.MEMORY_LIFT - np.square(prototypes).sum(axis=1) / 2
    # Only the largest value counts, so the ReLU gives the int8 steps of all the low ones to it.
    likeness = fixed_conv(codes, prototypes.T[None, None], bias, relu=True)
    nearest = keras.layers.Lambda(lambda x: tf.reduce_max(x, axis=-1))(likeness)
    return export_int8("memory", keras.Model(codes, nearest), probes, takes_bytes=False)
