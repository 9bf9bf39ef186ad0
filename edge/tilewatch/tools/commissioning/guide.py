"""Talks an operator through a capture, light by light and part by part."""

import itertools
from collections.abc import Callable, Sequence

from tilewatch.dataset.manifest import Row
from tilewatch.records import Pixels
from tilewatch.tools.commissioning.capture import CaptureFolder
from tilewatch.tools.commissioning.quality import Quality


class Guide:
    """`ask` shows a prompt and returns the answer. Its EOFError, like the answer `q`, ends the capture."""

    def __init__(
        self,
        folder: CaptureFolder,
        grab: Callable[[], Pixels],
        say: Callable[[str], object],
        ask: Callable[[str], str],
        *,
        ask_each_part: bool,
    ) -> None:
        self._folder, self._grab, self._say, self._ask = folder, grab, say, ask
        self._ask_each_part = ask_each_part
        self._best_focus = 0.0
        self._last: Row | None = None

    def run(self, shots: Sequence[Row]) -> None:
        numbered = [(number, shot) for number, shot in enumerate(shots, 1) if self._folder.lacks(shot)]
        for light, under_light in itertools.groupby(numbered, lambda item: _describe_light(item[1])):
            self._best_focus, self._last = 0.0, None
            if light:
                self._wait(f"\nLight one lamp only: {light}.")
            previous = None
            for number, shot in under_light:
                # Parts that arrive by themselves must not run on from the good ones into the defective ones.
                new_kind = (shot.defective, shot.defect_type) != (previous or (False, None))
                if self._ask_each_part or new_kind:
                    self._wait(f"Place part {shot.part}.")
                self._take(shot, f"{number}/{len(shots)} {shot.part}")
                previous = shot.defective, shot.defect_type

    def _wait(self, instruction: str) -> None:
        retake = f"r retakes {self._last.part}, " if self._last else ""
        while (
            answer := self._ask(f"{instruction} Enter goes on, p previews, {retake}q stops: ").strip().lower()
        ):
            if answer == "q":
                raise EOFError
            if answer == "p":
                self._show("preview", self._grab())
            if answer == "r" and self._last:
                self._take(self._last, f"{self._last.part} again")

    def _take(self, shot: Row, title: str) -> None:
        pixels = self._grab()
        self._folder.store(shot, pixels)
        self._last = shot
        self._show(title, pixels)

    def _show(self, title: str, pixels: Pixels) -> None:
        quality = Quality.of(pixels)
        self._best_focus = max(self._best_focus, quality.focus)
        self._say(f"  {title}: {quality.describe(self._best_focus)}")


def _describe_light(shot: Row) -> str:
    if shot.elevation is None:
        return ""
    return f"azimuth {shot.azimuth:g}°, elevation {shot.elevation:g}°, level {shot.level:g}"
