"""Finds and reads the pretrained weights."""

from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors import SafetensorError
from safetensors.numpy import load_file

from tilewatch.errors import ConfigError, TilewatchError
from tilewatch.records import Floats

FILE_NAME = "model.safetensors"
_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)

Weights: TypeAlias = dict[str, Floats]


class Network(NamedTuple):
    name: str
    repository: str
    last_key: str
    last_shape: tuple[int, ...]
    absent_key: str
    """The family's larger networks have it."""

    def is_held_by(self, weights: Weights) -> bool:
        return np.shape(weights.get(self.last_key, ())) == self.last_shape and self.absent_key not in weights

    @property
    def advice(self) -> str:
        return (
            f"On a machine with network, download https://huggingface.co/{self.repository}/resolve/main/"
            f"{FILE_NAME}, put it in a folder here as {self.repository.split('/')[1]}.safetensors, and pass "
            "that folder as --weights (or `weights:` in the recipe)."
        )


DINO = Network(
    "DINOv2-S",
    "facebook/dinov2-small",
    "encoder.layer.11.mlp.fc2.weight",
    (384, 1536),
    "embeddings.register_tokens",
)
RESNET = Network(
    "ResNet-18", "timm/resnet18.tv_in1k", "layer3.1.conv2.weight", (256, 256, 3, 3), "layer1.2.conv1.weight"
)


def load_weights(network: Network, place: Path | None) -> Weights:
    """From a file or a folder of files of any name, or else from huggingface.co by way of its cache."""
    if place and not place.exists():
        raise ConfigError(f"There are no pretrained weights at {place}. {network.advice}")
    own = [] if not place else sorted(place.rglob("*.safetensors")) if place.is_dir() else [place]
    for path in own:
        if network.is_held_by(weights := _read(path, network)):
            return weights
    return _read(_download(network), network)


def _read(path: Path, network: Network) -> Weights:
    try:
        weights: Weights = load_file(path)
    except (OSError, SafetensorError) as error:
        raise ConfigError(f"Cannot read pretrained weights from {path}: {error}. {network.advice}") from None
    return weights


def _download(network: Network) -> Path:
    for local_only in (True, False):
        try:
            return Path(hf_hub_download(network.repository, FILE_NAME, local_files_only=local_only))
        except Exception as error:  # The hub's client raises its HTTP library's errors as well as its own.
            cause = type(error).__name__
    raise TilewatchError(
        f"Cannot fetch the pretrained weights of {network.name} ({cause}), and no model was made. "
        + network.advice
    )


def for_camera_bytes(kernel: Floats, bias: Floats, channels: int) -> tuple[Floats, Floats]:
    """A first convolution for ImageNet's RGB, changed to take grey or RGB as (byte − 128) / 128."""
    bias = bias + np.einsum("yxio,i->o", kernel, (128 / 255 - _MEAN) / _DEVIATION)
    kernel = kernel * (128 / 255 / _DEVIATION)[:, None]
    return kernel.sum(axis=2, keepdims=True) if channels == 1 else kernel, bias
