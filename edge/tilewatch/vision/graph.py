"""Runs one quantised TFLite graph. The only module that imports LiteRT."""

import threading
from dataclasses import dataclass
from typing import Any

import numpy as np

from tilewatch.records import Array, Floats

try:
    from ai_edge_litert.interpreter import Interpreter
except ModuleNotFoundError:  # Boards that LiteRT has no wheel for ship its predecessor.
    from tflite_runtime.interpreter import Interpreter


@dataclass(frozen=True)
class Port:
    """The input or the output of a graph."""

    index: int
    shape: tuple[int, ...]
    scale: float
    zero_point: int
    is_float: bool
    """As at the ends of a graph with int8 weights that finds its ranges as it runs."""

    @classmethod
    def of(cls, details: dict[str, Any]) -> "Port":
        shape = tuple(int(side) for side in details["shape"])
        scale, zero_point = details["quantization"]
        return cls(details["index"], shape, scale or 1.0, zero_point, details["dtype"] == np.float32)

    def to_float(self, values: Array) -> Floats:
        if self.is_float:
            return values
        return (values.astype(np.float32) - np.float32(self.zero_point)) * np.float32(self.scale)

    def from_float(self, values: Floats) -> Array:
        if self.is_float:
            return values.astype(np.float32)
        return np.asarray(np.clip(np.rint(values / self.scale) + self.zero_point, -128, 127), np.int8)


class Graph:
    """A graph with one input and one output. Each thread that calls it gets an interpreter of its own."""

    def __init__(self, content: bytes) -> None:
        self.content = content
        self._local = threading.local()
        # Without allocation, this one costs no packed weights and no arena.
        reader = Interpreter(model_content=content, num_threads=1)
        (self.input,) = map(Port.of, reader.get_input_details())
        (self.output,) = map(Port.of, reader.get_output_details())

    def _interpreter(self) -> Any:
        if not hasattr(self._local, "interpreter"):
            interpreter = Interpreter(model_content=self.content, num_threads=1)
            interpreter.allocate_tensors()
            self._local.interpreter = interpreter
        return self._local.interpreter

    def warm_up(self) -> None:
        """Make this thread's interpreter now, so that its first frame is as quick as the rest."""
        self(self.input.from_float(np.zeros(self.input.shape)))

    def __call__(self, values: Array) -> Array:
        """Takes camera bytes or the input's type, in any shape of its size. A batch of one is unpacked."""
        interpreter = self._interpreter()
        tensor = interpreter.tensor(self.input.index)
        if values.dtype == np.uint8:
            # Flipping the top bit takes 128 off a byte. As a step in the graph, that costs a third of a tile.
            np.bitwise_xor(values, 128, out=tensor().view(np.uint8).reshape(values.shape))
        else:
            np.copyto(tensor().reshape(values.shape), values, casting="no")
        interpreter.invoke()
        output: Array = interpreter.get_tensor(self.output.index)
        return output[0] if len(output) == 1 else output

    def floats(self, values: Array) -> Floats:
        return self.output.to_float(self(values))
