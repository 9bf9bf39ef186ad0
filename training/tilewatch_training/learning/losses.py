"""Objectives for the one-class head. Each takes its output and the masks of defective and good cells,
and the weight of the hardest good cells."""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

_HARDEST = 24
"""A frame's score is its highest cell, so the highest good cells of a batch get a term of their own."""


def _on_good(penalty: Any, good: Any, hardness: Any) -> Any:
    hardest = tf.math.top_k(tf.reshape(penalty * good, [-1]), _HARDEST).values
    return tf.reduce_sum(penalty * good) / (tf.reduce_sum(good) + 1) + hardness * tf.reduce_mean(hardest)


def logistic(output: Any, defective: Any, good: Any, hardness: Any) -> Any:
    missed = tf.reduce_sum(tf.nn.softplus(-output) * defective) / (tf.reduce_sum(defective) + 1e-3)
    return missed + _on_good(tf.nn.softplus(output), good, hardness)


def fcdd(output: Any, defective: Any, good: Any, hardness: Any) -> Any:
    """Liznerski et al., ICLR 2021, with masks. The defect's term is averaged over its own cells."""
    anomaly = tf.sqrt(tf.square(output) + 1) - 1
    weight = tf.reduce_sum(defective, axis=(1, 2))
    inside = tf.reduce_sum(anomaly * defective, axis=(1, 2)) / tf.maximum(weight, 1e-3)
    present = tf.sign(weight)
    missed = -tf.math.log(-tf.math.expm1(-inside - 1e-6)) * present
    return tf.reduce_sum(missed) / (tf.reduce_sum(present) + 1e-3) + _on_good(anomaly, good, hardness)


class Objective(NamedTuple):
    loss: Callable[[Any, Any, Any, Any], Any]
    resting_output: float
    undecided_output: float
    spans: tuple[tuple[float, float], ...]
    """The raw score is how far the head's output has gone along these spans, added up.

    Each gets an int8 channel: a short span for fine steps near the threshold, and a long one beyond it.
    """


OBJECTIVES = {
    "logistic": Objective(logistic, -4, 0, ((-10, 20), (20, 500))),
    "fcdd": Objective(fcdd, 0, 1, ((-1, 10), (10, 500))),
}
