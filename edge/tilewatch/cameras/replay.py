"""A folder of images, or a recording, played in name order and round again."""

import itertools
import math
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path

import numpy as np

from tilewatch.cameras.source import Arrival, Delivery, Steps, Wait
from tilewatch.dataset.images import find_images, read_image
from tilewatch.errors import CameraError, ImageError
from tilewatch.records import Problem, Reason
from tilewatch.records.camera import LATE, CameraEvent, Closed, Expose, Frame, Up


class FolderSource:
    def __init__(self, folder: Path, fps: float | None) -> None:
        """Plays `fps` files a second, or with None one for each trigger."""
        paths = find_images(folder)
        if not paths:
            raise CameraError(f"{folder} holds no images. Point `camera.replay` at frames or a recording.")
        self.name = str(folder)
        self._paths = itertools.cycle(paths)
        self._period_s = 1 / fps if fps else math.inf
        self._due = time.monotonic() + self._period_s

    def fetch(self, timeout_s: float) -> Delivery | None:
        time.sleep(max(0, min(timeout_s, self._due - time.monotonic())))
        now = time.monotonic()
        if now < self._due:
            return None
        self._due = max(self._due + self._period_s, now)
        path = next(self._paths)
        try:
            pixels = read_image(path)
        except ImageError as error:
            return Delivery(str(path), problem=Problem(Reason.UNREADABLE, str(error)))
        return Delivery(
            str(path), shape=pixels.shape, dtype=pixels.dtype.name, copy_to=lambda out: np.copyto(out, pixels)
        )

    def answer(self, requests: deque[Expose], report: Callable[[CameraEvent], None]) -> Steps[None]:
        """Files need no evidence: each is the answer to its trigger, and may well repeat an earlier one."""
        report(Up(self.name))
        while True:
            request, now = requests.popleft() if requests else None, time.monotonic()
            if request and now > request.start_by:
                report(Closed(request.ticket, LATE))
                continue
            if request:
                self._due = now
            came = yield Wait(self._due, is_idle=self._due == math.inf)
            if isinstance(came, Arrival):
                at, ticket = (now, request.ticket) if request else (came.by, None)
                source, problem = came.delivery.source, came.delivery.problem
                report(Frame(source, at, at, time.monotonic(), ticket, 0, problem, came.pixels))
            if request:
                report(Closed(request.ticket))
