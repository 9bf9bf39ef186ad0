"""A folder of images, or a recording, played in name order and round again."""

import itertools
import time
from pathlib import Path

import numpy as np

from tilewatch.cameras.events import CameraError
from tilewatch.cameras.source import Delivery
from tilewatch.dataset.images import find_images, read_image
from tilewatch.errors import ImageError
from tilewatch.records import Reason


class FolderSource:
    def __init__(self, folder: Path, fps: float | None) -> None:
        """Plays `fps` files a second, or with None one for each trigger."""
        paths = find_images(folder)
        if not paths:
            raise CameraError(f"{folder} holds no images. Point `camera.replay` at frames or a recording.")
        self.name = str(folder)
        self._paths = itertools.cycle(paths)
        self._period_s = 1 / fps if fps else float("inf")
        self._due = time.monotonic() + self._period_s

    def trigger(self) -> None:
        self._due = time.monotonic()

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
            return Delivery(str(path), problem=(Reason.UNREADABLE, str(error)))
        return Delivery(
            str(path), shape=pixels.shape, dtype=pixels.dtype.name, copy_to=lambda out: np.copyto(out, pixels)
        )

    def flush(self) -> None:
        """A folder has nothing on its way."""

    def probe(self) -> None:
        """A file that has gone is reported when its turn comes."""

    def close(self) -> None:
        """Nothing is held open."""
