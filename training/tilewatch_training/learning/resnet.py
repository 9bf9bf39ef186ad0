"""The spot detector's encoder: the first stages of a ResNet-18."""

from typing import Any

import keras
import numpy as np

from tilewatch.records import Floats
from tilewatch_training.learning.pretrained import Weights, for_camera_bytes


def _folded(weights: Weights, conv: str, norm: str) -> tuple[Floats, Floats]:
    """The kernel and bias of a convolution with its batch normalisation folded in."""
    gain = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
    kernel = weights[f"{conv}.weight"].transpose(2, 3, 1, 0) * gain
    return kernel, weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * gain


def _fixed_conv(x: Any, kernel: Floats, bias: Floats, stride: int = 1, relu: bool = False) -> Any:
    """A convolution with given weights, whose outputs are centred on the squares that they cover."""
    layer = keras.layers.Conv2D(
        kernel.shape[3],
        kernel.shape[:2],
        stride,
        "same",
        activation="relu" if relu else None,
        trainable=False,
    )
    y = layer(x)
    layer.set_weights([kernel, bias])
    return y


def _block(x: Any, weights: Weights, name: str) -> Any:
    shortcut, stride = x, 1
    if f"{name}.downsample.0.weight" in weights:
        # PyTorch pads before the first pixel, where TensorFlow's "same" pads after the last.
        stride = 2
        shortcut = _fixed_conv(x, *_folded(weights, f"{name}.downsample.0", f"{name}.downsample.1"), stride)
    y = _torch_conv(x, *_folded(weights, f"{name}.conv1", f"{name}.bn1"), stride)
    y = _fixed_conv(y, *_folded(weights, f"{name}.conv2", f"{name}.bn2"))
    return keras.layers.ReLU()(y + shortcut)


def _torch_conv(x: Any, kernel: Floats, bias: Floats, stride: int) -> Any:
    if stride == 1:
        return _fixed_conv(x, kernel, bias, relu=True)
    layer = keras.layers.Conv2D(kernel.shape[3], kernel.shape[:2], stride, activation="relu", trainable=False)
    y = layer(keras.layers.ZeroPadding2D(kernel.shape[0] // 2)(x))
    layer.set_weights([kernel, bias])
    return y


def centre_features(image: Any, weights: Weights) -> Any:
    """Two stages, averaged over the middle of a grey or RGB square that is scaled as (byte − 128) / 128."""
    kernel, bias = for_camera_bytes(*_folded(weights, "conv1", "bn1"), image.shape[-1])
    x = keras.layers.MaxPooling2D(3, 2, "same")(_fixed_conv(image, kernel, bias, 2, relu=True))
    means = []
    for stage in ("layer1", "layer2", "layer3"):
        x = _block(_block(x, weights, f"{stage}.0"), weights, f"{stage}.1")
        middle = keras.layers.Cropping2D(x.shape[1] // 4)(x)
        means.append(keras.layers.AveragePooling2D(middle.shape[1])(middle))
    return keras.layers.Flatten()(keras.layers.Concatenate()(means[1:]))
