"""Converts a Keras model to a full-int8 TFLite graph, and checks it against the float one."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tilewatch.errors import TilewatchError
from tilewatch.records import Floats, Pixels
from tilewatch.vision.graph import Graph
from tilewatch_training.quiet import silenced

MIN_AGREEMENT = 0.95


class Exported(NamedTuple):
    graph: Graph
    agreement: float
    """The correlation between its outputs and the float model's."""


def scaled(pixels: Pixels) -> Floats:
    """Grey levels as the networks see them. Quantised, one step is one grey level."""
    return (pixels.astype(np.float32) - 128) / 128


def export_int8(name: str, model: Any, examples: Sequence[Floats], takes_bytes: bool = True) -> Exported:
    """The examples set the ranges. They must include defects, or scores would clip near the threshold."""
    shape = (1, *model.input_shape[1:])
    batches = [example.reshape(shape).astype(np.float32) for example in examples]
    if takes_bytes:
        batches[0].flat[:2] = scaled(np.array([0, 255]))
    function = tf.function(lambda x: model(x), autograph=False).get_concrete_function(tf.TensorSpec(shape))
    with silenced():
        converter = tf.lite.TFLiteConverter.from_concrete_functions([function])
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.representative_dataset = lambda: ([batch] for batch in batches)
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
        converter.inference_input_type = converter.inference_output_type = tf.int8
        graph = Graph(converter.convert())
        checked = batches[-8:]
        quantised = np.ravel([graph.floats(graph.input.from_float(batch)) for batch in checked])
    agreement = float(
        np.corrcoef(quantised, np.ravel([function(tf.constant(batch)) for batch in checked]))[0, 1]
    )
    if not agreement >= MIN_AGREEMENT or (
        takes_bytes and (graph.input.scale, graph.input.zero_point) != (1 / 128, 0)
    ):
        raise TilewatchError(
            f"The int8 {name} graph does not follow its float model (correlation {agreement:.3f}), so no "
            "model was made. Check that the frames show the part, then try more `steps` or another `seed`."
        )
    return Exported(graph, round(agreement, 4))
