"""Converts a network to a quantised TFLite graph, and checks that against the float one."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tilewatch.errors import TilewatchError
from tilewatch.records import Array, Floats, Pixels
from tilewatch.vision.graph import Graph
from tilewatch_training.quiet import silenced

MIN_AGREEMENT = 0.95
_MIN_DYNAMIC_AGREEMENT = 0.8
"""On areas with no detail at all, the slightest rounding sends a transformer's features another way."""


class Exported(NamedTuple):
    graph: Graph
    agreement: float
    """The correlation between its outputs and the float model's."""


def scaled(pixels: Pixels) -> Floats:
    """Grey levels as the networks see them. Quantised, one step is one grey level."""
    return (pixels.astype(np.float32) - 128) / 128


def export_int8(name: str, model: Any, examples: Sequence[Floats], batch: int = 1) -> Exported:
    """Int8 throughout, for camera bytes. The examples set the ranges, so they must include defects."""
    shape = (batch, *model.input_shape[1:])
    batches = [example.reshape(shape).astype(np.float32) for example in examples]
    batches[0].flat[:2] = scaled(np.array([0, 255]))
    function = tf.function(lambda x: model(x), autograph=False).get_concrete_function(tf.TensorSpec(shape))
    with silenced():
        converter = _converter(function)
        converter.representative_dataset = lambda: ([example] for example in batches)
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
        converter.inference_input_type = converter.inference_output_type = tf.int8
        graph = Graph(converter.convert())
    if (graph.input.scale, graph.input.zero_point) != (1 / 128, 0):
        raise _unfaithful(name, "its input is not in grey levels")
    return _checked(name, graph, function, batches[-8:], MIN_AGREEMENT)


def export_dynamic(name: str, network: Callable[[Any], Any], example: Array) -> Exported:
    """With int8 weights and ranges that are found as it runs. Fixed ranges would ruin a transformer."""
    spec = tf.TensorSpec(example.shape, example.dtype)
    function = tf.function(network, autograph=False).get_concrete_function(spec)
    with silenced():
        graph = Graph(_converter(function).convert())
    return _checked(name, graph, network, [example], _MIN_DYNAMIC_AGREEMENT)


def dense(x: Any, kernel: Floats, bias: Floats | float = 0.0) -> Any:
    """A product with the last axis.

    As a convolution, tflite-runtime 2.14 also takes its int8 form. As a batch, each row gets its own range.
    """
    rows = tf.reshape(x, (-1, 1, 1, x.shape[-1]))
    product = tf.nn.conv2d(rows, kernel[None, None].astype(np.float32), 1, "VALID") + np.float32(bias)
    return tf.reshape(product, (*x.shape[:-1], -1))


def _converter(function: Any) -> Any:
    converter = tf.lite.TFLiteConverter.from_concrete_functions([function])
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    return converter


def _checked(name: str, graph: Graph, function: Any, examples: Sequence[Array], least: float) -> Exported:
    with silenced():
        quantised = np.ravel([graph.floats(graph.input.from_float(example)) for example in examples])
    exact = np.ravel([function(tf.constant(example)) for example in examples])
    agreement = float(np.corrcoef(quantised, exact)[0, 1])
    if not agreement >= least:
        raise _unfaithful(name, f"correlation {agreement:.3f}")
    return Exported(graph, round(agreement, 4))


def _unfaithful(name: str, how: str) -> TilewatchError:
    return TilewatchError(
        f"The int8 {name} graph does not follow its float model ({how}), so no model was made. "
        "Check that the frames show the part, then try more `steps` or another `seed`."
    )
