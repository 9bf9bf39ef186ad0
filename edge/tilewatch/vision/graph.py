"""Runs one int8 TFLite graph. The only module that imports LiteRT."""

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

    @classmethod
    def of(cls, details: dict[str, Any]) -> "Port":
        shape = tuple(int(side) for side in details["shape"])
        return cls(details["index"], shape, *details["quantization"])

    def to_float(self, values: Array) -> Floats:
        return (values.astype(np.float32) - np.float32(self.zero_point)) * np.float32(self.scale)

    def from_float(self, values: Floats) -> Array:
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
        self(np.zeros(self.input.shape, np.int8))

    def __call__(self, values: Array) -> Array:
        """Camera bytes or int8 steps in, in any shape of the right size. Steps out, with no batch axis."""
        interpreter = self._interpreter()
        # Flipping the top bit takes 128 off a byte. As a step in the graph, that costs a third of a tile.
        flip = np.uint8(128 if values.dtype == np.uint8 else 0)
        tensor = interpreter.tensor(self.input.index)
        np.bitwise_xor(values.view(np.uint8), flip, out=tensor().view(np.uint8).reshape(values.shape))
        interpreter.invoke()
        output: Array = interpreter.get_tensor(self.output.index)[0]
        return output

    def floats(self, values: Array) -> Floats:
        return self.output.to_float(self(values))
