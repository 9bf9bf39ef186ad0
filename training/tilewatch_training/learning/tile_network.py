"""The tile detector: a small convolutional autoencoder with a one-class head."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tilewatch.records import CELL_PX

_WIDTH, _HEAD = 32, 16
_STEM = {1: 32, 3: 16}
"""By the image's channels. A colour filter costs three grey ones, and the stem dominates the time."""
_DETAIL_GAIN = 8.0


class _Stem(keras.layers.Conv2D):  # type: ignore[misc]
    """Amplifies detail over brightness. Defects of a few grey levels would otherwise take long to learn."""

    def convolution_op(self, inputs: Any, kernel: Any) -> Any:
        mean = tf.reduce_mean(kernel, axis=(0, 1, 2), keepdims=True)
        return super().convolution_op(inputs, _DETAIL_GAIN * (kernel - mean) + mean)


class _Normalised:
    """A convolution with batch normalisation, which export folds into it."""

    def __init__(self, width: int, side: int, stride: int = 1, padding: str = "same") -> None:
        self._conv = keras.layers.Conv2D(width, side, stride, padding, use_bias=False)
        self._norm = keras.layers.BatchNormalization(momentum=0.97, epsilon=1e-4)

    def __call__(self, x: Any) -> Any:
        return keras.layers.ReLU()(self._norm(self._conv(x)))


def _blocks_to_depth(x: Any, side: int) -> Any:
    """`tf.nn.space_to_depth` moves one number at a time, which took a quarter of each training step."""
    rows, columns = x.shape[1] // side, x.shape[2] // side
    x = keras.layers.Permute((1, 3, 2, 4))(keras.layers.Reshape((rows, side, columns, -1))(x))
    return keras.layers.Reshape((rows, columns, -1))(x)


def _depth_to_blocks(x: Any, side: int) -> Any:
    rows, columns = x.shape[1:3]
    x = keras.layers.Permute((1, 3, 2, 4))(keras.layers.Reshape((rows, columns, side, -1))(x))
    return keras.layers.Reshape((rows * side, columns * side, -1))(x)


class TileNetwork:
    """The layers, which can be laid over an input of any side 16n + 8. Each 8×8 cell gets one output."""

    def __init__(self, channels: int, resting_output: float) -> None:
        self._channels = channels
        self._stem = _Stem(_STEM[channels], 2, activation="relu6")
        self._features = _Normalised(_WIDTH, 3, 2, "valid")
        self._encode, self._decode = _Normalised(_WIDTH, 3, 2), _Normalised(_WIDTH, 3)
        self._restore = keras.layers.Conv2D(CELL_PX**2 * channels, 1, kernel_initializer="zeros")
        self._mix, self._head = _Normalised(_WIDTH, 1), _Normalised(_HEAD, 3)
        # With negative weights, the head can settle on a ceiling that no defect rises above.
        self._score = keras.layers.Conv2D(
            1,
            1,
            kernel_initializer=keras.initializers.Constant(0.25),
            kernel_constraint=keras.constraints.NonNeg(),
            bias_initializer=keras.initializers.Constant(resting_output),
        )

    def model(self, side: int, *outputs: str) -> Any:
        """A Keras model with the named outputs: `bottleneck`, `reconstruction`, `head` or `score`."""
        image = keras.Input((side, side, self._channels))
        # An 8×8 convolution of stride 4, in the form that XNNPACK runs twice as fast.
        features = self._features(self._stem(_blocks_to_depth(image, 4)))
        bottleneck = self._encode(features)
        decoded = keras.layers.UpSampling2D(2, interpolation="bilinear")(self._decode(bottleneck))
        head = self._head(self._mix(keras.layers.Concatenate()([features, decoded])))
        ends = {
            "bottleneck": bottleneck,
            "reconstruction": _depth_to_blocks(self._restore(decoded), CELL_PX),
            "head": head,
            "score": self._score(head),
        }
        return keras.Model(image, [ends[name] for name in outputs] if len(outputs) > 1 else ends[outputs[0]])

    def scorer(self, side: int, spans: tuple[tuple[float, float], ...]) -> Any:
        """A model with one output channel for each span of the score, running from 0 to 6 along it."""
        network = self.model(side, "head")
        kernel, bias = self._score.get_weights()
        starts, ends = np.array(spans).T
        layer = keras.layers.Conv2D(len(spans), 1, activation="relu6")
        scorer = keras.Model(network.input, layer(network.output))
        layer.set_weights([6 * kernel / (ends - starts), 6 * (bias - starts) / (ends - starts)])
        return scorer
