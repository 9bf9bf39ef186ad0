"""Tries a station's camera with one product's features and model."""

import time
from collections.abc import Iterator, Mapping
from functools import partial

from tilewatch.cameras.grabber import Grabber
from tilewatch.cameras.settings import CameraSettings
from tilewatch.core.settings import Timing
from tilewatch.dataset.imaging import differences
from tilewatch.errors import TilewatchError
from tilewatch.records import Pixels, Reason
from tilewatch.records.camera import TriggerMode
from tilewatch.tools.findings import Caveat, Finding, grade
from tilewatch.vision.inspector import Inspector

_NO_CLOCK = (
    "It has no time stamps that can be latched, so frames are tied to parts by their usual transfer time. "
    "That is slower, and needs a cable of its own."
)


class CameraCheck:
    def __init__(self, settings: CameraSettings, timing: Timing, inspector: Inspector | None) -> None:
        self._settings, self._timing, self._inspector = settings, timing, inspector
        self._imaging: Mapping[str, str] = {}

    def run(self, suffix: str) -> Iterator[Finding]:
        yield grade(f"camera{suffix}", self._frame)
        if self._imaging and self._inspector and (taught := self._inspector.spec.training.imaging):
            yield grade(f"camera settings{suffix}", partial(self._compare, taught))

    def _frame(self) -> str:
        camera, pixels, grab_ms = self._grab()
        mode = self._settings.mode
        seen = f"{camera.name} gave a {pixels.shape[1]}×{pixels.shape[0]} frame in {grab_ms:.0f} ms."
        if mode is TriggerMode.HARDWARE and grab_ms > 1000 * self._timing.window_s:
            raise Caveat(f"{seen} That is longer than the window. Raise `timing.window_ms`.")
        if not self._inspector:
            return seen
        result = self._inspector.inspect(pixels)
        if result.reason in (Reason.FRAME_MISMATCH, Reason.INTERNAL_ERROR):
            raise TilewatchError(f"{seen} {result.detail}")
        seen += f" It is judged `{result.verdict}` in {result.timings_ms['inspect']:.0f} ms."
        if grab_ms + result.timings_ms["inspect"] > 1000 * self._timing.give_up_s:
            raise Caveat(f"{seen} That is too slow for the deadline. Raise `timing.deadline_ms`.")
        if result.detail:
            raise Caveat(f"{seen} {result.detail}")
        if self._settings.producer and mode is not TriggerMode.FREE and not camera.has_clock:
            raise Caveat(f"{seen} {_NO_CLOCK}")
        return seen

    def _grab(self) -> tuple[Grabber, Pixels, float]:
        settings = self._settings
        # Nobody sends a pulse now, so the frame is taken by software once the real settings are accepted.
        if settings.mode is TriggerMode.HARDWARE:
            with Grabber(settings):
                features = (*settings.features, {"TriggerSource": "Software"})
                settings = settings.model_copy(update={"trigger": "mqtt", "features": features})
        with Grabber(settings) as camera:
            self._imaging, start = camera.imaging, time.monotonic()
            return camera, camera.grab(), 1000 * (time.monotonic() - start)

    def _compare(self, taught: Mapping[str, str]) -> str:
        if changes := differences(taught, self._imaging):
            raise Caveat(
                f"They differ from those of the model's pictures: {changes}. "
                "Set them under `features`, or capture and train again."
            )
        return "They are those of the model's pictures."
