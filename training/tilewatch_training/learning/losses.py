"""Objectives for the one-class head. Each takes its output and the masks of defective and good cells."""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

_HARDEST = 24
"""A frame's score is its highest cell, so the highest good cells of a batch get a term of their own."""
_LOWEST_LOGIT = -12.0


def _on_good(penalty: Any, good: Any) -> Any:
    hardest = tf.math.top_k(tf.reshape(penalty * good, [-1]), _HARDEST).values
    return tf.reduce_sum(penalty * good) / (tf.reduce_sum(good) + 1) + tf.reduce_mean(hardest)


def logistic(output: Any, defective: Any, good: Any) -> Any:
    # A dot has a few cells and a blob a hundred. The root keeps the dots from being drowned out.
    weights = defective * tf.math.rsqrt(tf.reduce_sum(defective, axis=(1, 2), keepdims=True) + 1)
    missed = tf.reduce_sum(tf.nn.softplus(-output) * weights) / (tf.reduce_sum(weights) + 1e-3)
    return missed + _on_good(tf.nn.softplus(output), good)


def fcdd(output: Any, defective: Any, good: Any) -> Any:
    """Liznerski et al., ICLR 2021, with masks. The defect's term is averaged over its own cells."""
    anomaly = tf.sqrt(tf.square(output) + 1) - 1
    cells = tf.reduce_sum(defective, axis=(1, 2))
    inside = tf.reduce_sum(anomaly * defective, axis=(1, 2)) / tf.maximum(cells, 1)
    present = tf.minimum(cells, 1)
    missed = -tf.math.log(-tf.math.expm1(-inside - 1e-6)) * present
    return tf.reduce_sum(missed) / (tf.reduce_sum(present) + 1e-3) + _on_good(anomaly, good)


class Objective(NamedTuple):
    loss: Callable[[Any, Any, Any], Any]
    raw_score: Callable[[Any], Any]
    """From the head's output to a value that rises with anomaly, and spends no int8 steps on calm cells."""


OBJECTIVES = {
    "logistic": Objective(logistic, lambda output: tf.nn.relu(output - _LOWEST_LOGIT)),
    "fcdd": Objective(fcdd, lambda output: tf.maximum(output, -output)),
}
