"""Runs one int8 TFLite graph. The only module that imports LiteRT."""

import threading
from dataclasses import dataclass
from typing import Any

import numpy as np

from tilewatch.records import Floats, Pixels

try:
    from ai_edge_litert.interpreter import Interpreter
except ModuleNotFoundError:  # Boards that LiteRT has no wheel for ship its predecessor.
    from tflite_runtime.interpreter import Interpreter


@dataclass(frozen=True)
class Port:
    """The input or the output of a graph."""

    index: int
    shape: tuple[int, ...]
    dtype: Any
    scale: float
    zero_point: int

    @classmethod
    def of(cls, details: dict[str, Any]) -> "Port":
        shape = tuple(int(side) for side in details["shape"])
        return cls(details["index"], shape, details["dtype"], *details["quantization"])

    def to_float(self, values: Pixels) -> Floats:
        return (values.astype(np.float32) - np.float32(self.zero_point)) * np.float32(self.scale)

    def from_float(self, values: Floats) -> Pixels:
        limits = np.iinfo(self.dtype)
        steps = np.clip(np.rint(values / self.scale) + self.zero_point, limits.min, limits.max)
        return np.asarray(steps, self.dtype)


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
        self(np.zeros(self.input.shape, self.input.dtype))

    def __call__(self, values: Pixels) -> Pixels:
        """Quantised values in, in any shape of the right size, and out, without the batch axis."""
        interpreter = self._interpreter()
        interpreter.tensor(self.input.index)().reshape(values.shape)[...] = values
        interpreter.invoke()
        output: Pixels = interpreter.get_tensor(self.output.index)[0]
        return output

    def floats(self, values: Pixels) -> Floats:
        return self.output.to_float(self(values))
