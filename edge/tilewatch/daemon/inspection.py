"""Inspects on a thread of its own, so that the loop can keep a deadline however long a frame takes."""

import queue
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from tilewatch.daemon.handshake import Part
from tilewatch.records import FrameResult, Pixels
from tilewatch.support.heap import return_freed_memory
from tilewatch.vision.inspector import Inspector


@dataclass(frozen=True)
class Inspected:
    part: Part
    result: FrameResult
    model_file: bytes


class Inspection:
    def __init__(self, report: Callable[[Inspected], None]) -> None:
        self._busy_since: float | None = None
        self._report = report
        self._jobs: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        threading.Thread(target=self._run, name="inspection", daemon=True).start()

    @property
    def is_busy(self) -> bool:
        return self._busy_since is not None

    @property
    def busy_for_s(self) -> float:
        return 0 if self._busy_since is None else time.monotonic() - self._busy_since

    def start(self, part: Part, inspector: Inspector) -> None:
        """One part at a time. Pass its Inspected to `finish` before starting the next."""
        assert part.frame
        assert part.frame.pixels is not None
        self._busy_since = time.monotonic()
        self._jobs.put(partial(self._inspect, part, part.frame.pixels, inspector))

    def finish(self, done: Inspected) -> None:
        self._busy_since = None
        done.part.inspection, done.part.model_file = done.result, done.model_file

    def retire(self, inspector: Inspector) -> None:
        """Close an inspector once it is out of use."""
        self._jobs.put(inspector.close)
        self._jobs.put(return_freed_memory)

    def _run(self) -> None:
        while True:
            self._jobs.get()()

    def _inspect(self, part: Part, pixels: Pixels, inspector: Inspector) -> None:
        self._report(Inspected(part, inspector.inspect(pixels), inspector.file_bytes))
