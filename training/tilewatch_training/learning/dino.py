"""The whole-part detector's encoder: the first half of DINOv2-S, in plain TensorFlow operations."""

from typing import Any

import cv2
import numpy as np
import tensorflow as tf

from tilewatch.records import Floats
from tilewatch_training.learning.pretrained import Weights, for_camera_bytes
from tilewatch_training.learning.quantise import dense
from tilewatch_training.learning.views import PATCH_PX

_TAPS = (4, 6)
"""The blocks whose outputs are averaged. Later ones cost twice the time and found no more."""
_WIDTH, _HEADS = 384, 6


def features(steps: Any, weights: Weights) -> Any:
    """From (1, height, width, channels) int8 steps of grey levels to (1, rows, columns, depth)."""
    _, height, width, channels = steps.shape
    rows, columns = height // PATCH_PX, width // PATCH_PX
    first = "embeddings.patch_embeddings.projection"
    kernel, bias = for_camera_bytes(
        weights[f"{first}.weight"].transpose(2, 3, 1, 0), weights[f"{first}.bias"], channels
    )
    squares = tf.reshape(tf.cast(steps, tf.float32), (rows, PATCH_PX, columns, PATCH_PX * channels))
    patches = tf.reshape(tf.transpose(squares, (0, 2, 1, 3)), (rows * columns, PATCH_PX**2, channels))
    # A patch's mean goes round the int8 weights, whose rounding would drown the response to a plain area.
    means = tf.reduce_mean(patches, axis=1, keepdims=True)
    x = dense(tf.reshape(patches - means, (rows * columns, -1)), kernel.reshape(-1, _WIDTH) / 128, bias)
    x += tf.add_n([means[:, :, n] * kernel[:, :, n].sum(axis=(0, 1)) / 128 for n in range(channels)])
    places = weights["embeddings.position_embeddings"][0]
    x += _resized(places[1:], rows, columns).reshape(-1, _WIDTH)
    x = tf.concat([x, weights["embeddings.cls_token"][0] + places[0]], axis=0)
    taps = []
    for number in range(max(_TAPS)):
        prefix = f"encoder.layer.{number}."
        x = _block(x, {key.removeprefix(prefix): value for key, value in weights.items()})
        if number + 1 in _TAPS:
            taps.append(_normalised(x))
    return tf.reshape(tf.add_n(taps)[:-1] / len(taps), (1, rows, columns, _WIDTH))


def _resized(places: Floats, rows: int, columns: int) -> Floats:
    side = round(len(places) ** 0.5)
    planes = places.T.reshape(_WIDTH, side, side)
    return np.dstack([cv2.resize(plane, (columns, rows), interpolation=cv2.INTER_CUBIC) for plane in planes])


def _normalised(x: Any) -> Any:
    x = x - tf.reduce_mean(x, axis=-1, keepdims=True)
    return x * tf.math.rsqrt(tf.reduce_mean(x * x, axis=-1, keepdims=True) + 1e-6)


def _block(x: Any, weights: Weights) -> Any:
    def after_norm(y: Any, norm: str, name: str, factor: float = 1.0) -> Any:
        """A large gain of the norm goes into the weights, or its channel would take the whole int8 range."""
        gain, shift, kernel = weights[f"{norm}.weight"], weights[f"{norm}.bias"], weights[f"{name}.weight"].T
        kept = np.clip(np.abs(gain), 1e-3, np.median(np.abs(gain)))
        bias = weights[f"{name}.bias"] + shift @ kernel
        return dense(y * kept, kernel * (factor * gain / kept)[:, None], factor * bias)

    def before_scale(y: Any, name: str, scale: str) -> Any:
        gain = weights[f"{scale}.lambda1"]
        return dense(y, weights[f"{name}.weight"].T * gain, weights[f"{name}.bias"] * gain)

    def heads(y: Any, name: str, factor: float = 1.0) -> Any:
        y = after_norm(y, "norm1", f"attention.attention.{name}", factor)
        return tf.transpose(tf.reshape(y, (1, -1, _HEADS, _WIDTH // _HEADS)), (0, 2, 1, 3))

    y = _normalised(x)
    likeness = tf.matmul(heads(y, "query", (_WIDTH / _HEADS) ** -0.5), heads(y, "key"), transpose_b=True)
    y = tf.transpose(tf.matmul(tf.nn.softmax(likeness), heads(y, "value")), (0, 2, 1, 3))
    x = x + before_scale(tf.reshape(y, x.shape), "attention.output.dense", "layer_scale1")
    y = tf.nn.gelu(after_norm(_normalised(x), "norm2", "mlp.fc1"))
    return x + before_scale(y, "mlp.fc2", "layer_scale2")
