"""Loads and inspects on threads of their own, so that the core keeps its deadlines however long they take."""

import logging
import queue
import threading
import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import numpy as np

from tilewatch.core.ports import Inspected, Loaded, Model
from tilewatch.errors import OutOfMemory, TilewatchError
from tilewatch.records import Pixels
from tilewatch.support.heap import return_freed_memory
from tilewatch.support.memory import is_out_of_memory
from tilewatch.vision.inspector import Inspector
from tilewatch.vision.preprocessing import FrameMismatch

log = logging.getLogger(__name__)


class LoadedModel:
    def __init__(self, inspector: Inspector) -> None:
        self.inspector, self.id, self.file = inspector, inspector.model, inspector.file_bytes

    def misfit(self, shape: tuple[int, ...]) -> str | None:
        try:
            self.inspector.conform(np.zeros(shape, np.uint8))
        except FrameMismatch as error:
            return str(error)
        return None


class Models:
    """The core's Models, from the files that `paths` gives for each product."""

    def __init__(
        self, paths: Mapping[str, Path], threads: int | None, report: Callable[[Loaded | Inspected], None]
    ) -> None:
        self._paths, self._threads, self._report = paths, threads, report
        self._tried: object = None
        self._busy_since: float | None = None
        self._jobs: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._loads: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        for name, jobs in (("inspection", self._jobs), ("model", self._loads)):
            threading.Thread(target=_work, args=[jobs], name=name, daemon=True).start()

    @property
    def busy_for_s(self) -> float:
        """How long the inspection under way has taken."""
        since = self._busy_since
        return 0 if since is None else time.monotonic() - since

    def load(self, product: str) -> None:
        self._tried = self._fingerprint(product)
        self._loads.put(lambda: self._report(self._load(product)))

    def may_load_now(self, product: str) -> bool:
        return self._fingerprint(product) != self._tried

    def inspect(self, model: Model, pixels: Pixels) -> None:
        assert isinstance(model, LoadedModel)
        self._busy_since = time.monotonic()
        self._jobs.put(partial(self._inspect, model.inspector, pixels))

    def retire(self, model: Model) -> None:
        assert isinstance(model, LoadedModel)
        self._jobs.put(model.inspector.close)
        self._jobs.put(return_freed_memory)

    def _inspect(self, inspector: Inspector, pixels: Pixels) -> None:
        result = inspector.inspect(pixels)
        self._busy_since = None
        self._report(Inspected(result))

    def _fingerprint(self, product: str) -> object:
        try:
            file = self._paths[product].stat()
        except (KeyError, OSError):
            return None
        return file.st_ino, file.st_size, file.st_ctime_ns

    def _load(self, product: str) -> Loaded:
        if not (path := self._paths.get(product)):
            listed = ", ".join(self._paths)
            return Loaded(
                failure=f"The station file lists no product {product!r}. Change to one of: {listed}."
            )
        try:
            model = LoadedModel(Inspector.load(path, self._threads))
        except Exception as error:
            return Loaded(failure=self._explain(path, error))
        log.info("Product %s uses model %s (%.12s)", product, model.id.name, model.id.hash)
        return Loaded((model,))

    def _explain(self, path: Path, error: Exception) -> str:
        if is_out_of_memory(error):
            # The file is not to blame, so it is tried again unchanged.
            self._tried = None
            return str(OutOfMemory(f"load {path}"))
        if isinstance(error, TilewatchError):
            return str(error)
        log.error("Loading %s failed", path, exc_info=error)
        return f"Loading {path} failed: {error!r}. Replace the file."


def _work(jobs: queue.SimpleQueue[Callable[[], None]]) -> None:
    while True:
        jobs.get()()
