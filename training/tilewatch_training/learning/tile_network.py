"""The tile look: a small convolutional autoencoder with a one-class head."""

from typing import Any

import keras
import tensorflow as tf

from tilewatch.records import CELL_PX

_STEM, _WIDTH, _HEAD = 16, 32, 16
_DETAIL_GAIN = 8.0


class _Stem(keras.layers.Conv2D):  # type: ignore[misc]
    """Amplifies detail over brightness. Defects of a few grey levels would otherwise take long to learn."""

    def convolution_op(self, inputs: Any, kernel: Any) -> Any:
        mean = tf.reduce_mean(kernel, axis=(0, 1, 2), keepdims=True)
        return super().convolution_op(inputs, _DETAIL_GAIN * (kernel - mean) + mean)


class TileNetwork:
    """The layers, which can be laid over an input of any side 16n + 8. Each 8×8 cell gets one output."""

    def __init__(self, channels: int) -> None:
        def conv(width: int, side: int, stride: int = 1, padding: str = "same") -> Any:
            return keras.layers.Conv2D(
                width, side, stride, padding, activation="relu6", kernel_initializer="he_normal"
            )

        self._channels = channels
        self._stem = _Stem(_STEM, 2, activation="relu6")
        self._features = conv(_WIDTH, 3, 2, "valid")
        self._encode, self._decode = conv(_WIDTH, 3, 2), conv(_WIDTH, 3)
        self._restore = keras.layers.Conv2D(CELL_PX**2 * channels, 1, kernel_initializer="zeros")
        self._mix, self._head = conv(_WIDTH, 1), conv(_HEAD, 3)
        self._score = keras.layers.Conv2D(1, 1)

    def model(self, side: int, *outputs: str) -> Any:
        """A Keras model with the named outputs: `bottleneck`, `reconstruction` or `score`."""
        image = keras.Input((side, side, self._channels))
        # An 8×8 convolution of stride 4, in the form that XNNPACK runs twice as fast.
        features = self._features(
            self._stem(keras.layers.Lambda(lambda x: tf.nn.space_to_depth(x, 4))(image))
        )
        bottleneck = self._encode(features)
        decoded = keras.layers.UpSampling2D(2, interpolation="bilinear")(self._decode(bottleneck))
        ends = {
            "bottleneck": bottleneck,
            "reconstruction": keras.layers.Lambda(lambda x: tf.nn.depth_to_space(x, CELL_PX))(
                self._restore(decoded)
            ),
            "score": self._score(self._head(self._mix(keras.layers.Concatenate()([features, decoded])))),
        }
        return keras.Model(image, [ends[name] for name in outputs] if len(outputs) > 1 else ends[outputs[0]])
