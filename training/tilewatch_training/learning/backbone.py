"""The pretrained encoder of the whole-part look: the first stages of a ResNet-18."""

from pathlib import Path
from typing import Any

import keras
import numpy as np
from huggingface_hub import hf_hub_download
from safetensors import SafetensorError
from safetensors.numpy import load_file

from tilewatch.errors import ConfigError, TilewatchError
from tilewatch.records import Floats

REPOSITORY = "timm/resnet18.tv_in1k"
FILE_NAME = "model.safetensors"
_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)
_ADVICE = (
    f"On a machine with network, download https://huggingface.co/{REPOSITORY}/resolve/main/{FILE_NAME}, "
    "put it in a folder here, and pass that folder as --weights (or `weights:` in the recipe)."
)

Weights = dict[str, Floats]


def load_weights(folder: Path | None) -> Weights:
    """From the given folder, or else from huggingface.co by way of its cache."""
    path = (folder / FILE_NAME if folder.is_dir() else folder) if folder else _download()
    try:
        weights: Weights = load_file(path)
    except (OSError, SafetensorError) as error:
        raise ConfigError(f"Cannot read pretrained weights from {path}: {error}. {_ADVICE}") from None
    if (
        np.shape(weights.get("layer3.1.conv2.weight", ())) != (256, 256, 3, 3)
        or "layer1.2.conv1.weight" in weights
    ):
        raise ConfigError(f"{path} does not hold a ResNet-18. {_ADVICE}")
    return weights


def _download() -> Path:
    for local_only in (True, False):
        try:
            return Path(hf_hub_download(REPOSITORY, FILE_NAME, local_files_only=local_only))
        except Exception as error:  # The hub's client raises its HTTP library's errors as well as its own.
            cause = type(error).__name__
    raise TilewatchError(f"Cannot fetch the pretrained weights ({cause}), and no model was made. {_ADVICE}")


def _folded(weights: Weights, conv: str, norm: str) -> tuple[Floats, Floats]:
    """The kernel and bias of a convolution with its batch normalisation folded in."""
    gain = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
    kernel = weights[f"{conv}.weight"].transpose(2, 3, 1, 0) * gain
    return kernel, weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * gain


def fixed_conv(x: Any, kernel: Floats, bias: Floats, stride: int = 1, relu: bool = False) -> Any:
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
        shortcut = fixed_conv(x, *_folded(weights, f"{name}.downsample.0", f"{name}.downsample.1"), stride)
    y = _torch_conv(x, *_folded(weights, f"{name}.conv1", f"{name}.bn1"), stride)
    y = fixed_conv(y, *_folded(weights, f"{name}.conv2", f"{name}.bn2"))
    return keras.layers.ReLU()(y + shortcut)


def _torch_conv(x: Any, kernel: Floats, bias: Floats, stride: int) -> Any:
    if stride == 1:
        return fixed_conv(x, kernel, bias, relu=True)
    layer = keras.layers.Conv2D(kernel.shape[3], kernel.shape[:2], stride, activation="relu", trainable=False)
    y = layer(keras.layers.ZeroPadding2D(kernel.shape[0] // 2)(x))
    layer.set_weights([kernel, bias])
    return y


def stages(image: Any, weights: Weights) -> list[Any]:
    """Features at strides 8 and 16 of a grey or RGB image, scaled as (byte − 128) / 128."""
    kernel, bias = _folded(weights, "conv1", "bn1")
    bias = bias + np.einsum("yxio,i->o", kernel, (128 / 255 - _MEAN) / _DEVIATION)
    kernel = kernel * (128 / 255 / _DEVIATION)[:, None]
    if image.shape[-1] == 1:
        kernel = kernel.sum(axis=2, keepdims=True)
    x = keras.layers.MaxPooling2D(3, 2, "same")(fixed_conv(image, kernel, bias, 2, relu=True))
    found = []
    for stage in ("layer1", "layer2", "layer3"):
        x = _block(_block(x, weights, f"{stage}.0"), weights, f"{stage}.1")
        found.append(x)
    return found[1:]
