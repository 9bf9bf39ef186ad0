"""Which frames a data set still lacks, and how each one joins it."""

import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from tilewatch.dataset.images import encode_image, find_images
from tilewatch.dataset.imaging import differences, load_imaging, save_imaging
from tilewatch.dataset.manifest import (
    MANIFEST_NAME,
    Row,
    append_row,
    find_manifest,
    read_manifest,
    write_manifest,
)
from tilewatch.errors import ConfigError
from tilewatch.records import Pixels
from tilewatch.records.labels import GOOD_WORDS, plain_word
from tilewatch.support.files import write_atomically
from tilewatch.tools.commissioning.matrix import condition_folder

MAX_FRAMES = 200_000


def shot_list(
    lights: Sequence[tuple[float, float, float] | None], good: int, defects: Mapping[str | None, int]
) -> list[Row]:
    """Every part under every light. None stands for a light, or a defect type, that has no name."""
    for name in filter(None, defects):
        if not re.fullmatch(r"\w[\w -]{0,39}", name) or plain_word(name) in GOOD_WORDS:
            raise ConfigError(
                f"{name!r} cannot name a defect type. Use up to 40 letters or digits, as in `scratch`."
            )
    if not 0 < len(lights) * (good + sum(defects.values())) <= MAX_FRAMES:
        raise ConfigError(f"A capture has 1 to {MAX_FRAMES:,} frames. Change the number of parts.")
    kinds = [("good", None, good), *((name or "defective", name, count) for name, count in defects.items())]
    rows = []
    for light, (kind, defect_type, count) in itertools.product(lights, kinds):
        folder = f"{condition_folder(*light)}/{kind}" if light else kind
        rows += [
            Row(
                f"{folder}/{n:03}.png", f"{kind}-{n:03}", kind != "good", defect_type, *(light or (None,) * 3)
            )
            for n in range(1, count + 1)
        ]
    return rows


class CaptureFolder:
    """A data set that grows frame by frame. Its manifest is only appended to, so edits to it are kept."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        self.manifest = find_manifest(folder) or folder / MANIFEST_NAME
        if not self.manifest.exists():
            if find_images(folder):
                raise ConfigError(f"{folder} holds images but no {MANIFEST_NAME}. Capture into a new folder.")
            write_manifest(self.manifest, [])
        rows = read_manifest(self.manifest)
        self._by_file = {row.file: row for row in rows}
        self._by_subject = {_subject(row): row for row in rows}

    def note_imaging(self, imaging: Mapping[str, str]) -> None:
        """Keep the camera's settings with the frames. All frames of a set share them."""
        earlier = load_imaging(self._folder) if self._by_file else {}
        if changes := differences(earlier, imaging):
            raise ConfigError(
                f"The camera's settings differ from those of the frames in {self._folder}: {changes}. "
                "Set them under `features`, or capture into a new folder. `train` takes several."
            )
        if imaging:
            save_imaging(self._folder, earlier | dict(imaging))

    def lacks(self, shot: Row) -> bool:
        """True also when the frame's row or its file was deleted, which is how to ask for it again."""
        listed = self._listed(shot)
        return listed is None or not (self._folder / listed.file).exists()

    def store(self, shot: Row, pixels: Pixels) -> Path:
        """Write the frame, then its row. Storing a shot again replaces its frame."""
        row = self._listed(shot) or replace(shot, file=self._unused_name(shot.file))
        path = self._folder / row.file
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, encode_image(pixels, path.suffix))
        if row.file not in self._by_file:
            append_row(self.manifest, row)
            self._by_file[row.file] = self._by_subject[_subject(row)] = row
        return path

    def _listed(self, shot: Row) -> Row | None:
        return self._by_file.get(shot.file) or self._by_subject.get(_subject(shot))

    def _unused_name(self, file: str) -> str:
        names = itertools.chain([file], (file.replace(".png", f"-{n}.png") for n in itertools.count(2)))
        return next(name for name in names if not (self._folder / name).exists())


def _subject(row: Row) -> tuple[object, ...]:
    return row.part.casefold(), row.elevation, row.azimuth, row.level
