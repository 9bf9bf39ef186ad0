"""Streams the training frames into patches and views on disk, and keeps those for the next run."""

import hashlib
import math
import os
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import cv2
import numpy as np

from tilewatch.errors import DataError
from tilewatch.records import CELL_PX, Array, Mask, Pixels
from tilewatch.vision import whole
from tilewatch.vision.light_measures import Measured, measure_light
from tilewatch.vision.locator import MARGIN_CELLS, Locator, Outline
from tilewatch.vision.preprocessing import enhance
from tilewatch.vision.pyramid import Pyramid
from tilewatch.vision.spec import Backdrop, Preprocessing, Spec, TaughtLight, View
from tilewatch_training.learning.lights import teach_lights
from tilewatch_training.learning.patches import Patches, cut_patches, guide_of, varied_cells
from tilewatch_training.learning.placement import learn_placement
from tilewatch_training.learning.survey import (
    Split,
    in_parallel,
    load_frame,
    read_facts,
    settle_preprocessing,
    some_of,
    split_frames,
)
from tilewatch_training.recipe import Recipe
from tilewatch_training.samples import Sample

VIEW_SIDE_PX = 256
"""The view has the area of a square with this side, in the proportions of the part."""
_PATCHES = 8000
_PLACEMENT_FRAMES = 120
_KEPT_RUNS = 3
_CACHE_VERSION = 1


class Settled(Spec):
    preprocessing: Preprocessing
    backdrop: Backdrop | None
    view: View
    lights: tuple[TaughtLight, ...]
    unreadable: dict[int, str]
    """By position in the samples."""
    unusable: dict[int, str]
    """Good frames that do not show one whole part."""


@dataclass(frozen=True)
class Prepared:
    settled: Settled
    outline: Outline | None
    split: Split
    patches: Patches
    views: Pixels
    """One for each of `split.fit`. Like the patches, they stay on disk."""
    views_scored: Mask


def default_cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tilewatch"


def prepare(samples: Sequence[Sample], hashes: Sequence[str], recipe: Recipe, cache: Path) -> Prepared:
    used = recipe.model_dump_json(
        include={"seed", "background", "ignore", "enhance", "bit_depth", "um_per_px"}
    )
    parts = {part: number for number, part in enumerate(dict.fromkeys(s.part for s in samples))}
    labels = [(parts[s.part], s.defective, s.relabelled, s.condition) for s in samples]
    key = hashlib.sha256(repr((_CACHE_VERSION, version("tilewatch"), used, hashes, labels)).encode())
    folder = cache / f"prepared-{key.hexdigest()[:24]}"
    if not folder.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix="prepared-draft-", dir=cache) as draft:
            _write(Path(draft), samples, recipe)
            if not folder.exists():
                Path(draft).rename(folder)
    folder.touch()
    for stale in sorted(cache.glob("prepared-*"), key=lambda path: -path.stat().st_mtime)[_KEPT_RUNS:]:
        shutil.rmtree(stale, ignore_errors=True)
    try:
        return _read(folder, samples, recipe)
    except (OSError, ValueError):
        raise DataError(f"The prepared data in {folder} is damaged. Delete that folder.") from None


def _read(folder: Path, samples: Sequence[Sample], recipe: Recipe) -> Prepared:
    def array(name: str) -> Array:
        return np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r"))

    settled = Settled.model_validate_json((folder / "settled.json").read_bytes())
    split = split_frames([s for n, s in enumerate(samples) if n not in settled.unreadable], recipe.seed)
    unusable = {samples[n] for n in settled.unusable}
    split = Split(*([s for s in side if s not in unusable] for side in split))
    count = len(array("patches")) // len(array("views")) * len(split.fit)
    return Prepared(
        settled,
        Outline(*map(array, Outline._fields)) if settled.backdrop else None,
        split,
        Patches(array("patches")[:count], array("guides")[:count]),
        array("views")[: len(split.fit)],
        array("views_scored")[: len(split.fit)],
    )


def _write(folder: Path, samples: Sequence[Sample], recipe: Recipe) -> None:
    facts = list(in_parallel("Reading frames", read_facts, samples))
    unreadable = {n: f.error for n, f in enumerate(facts) if f.error}
    try:
        split = split_frames([s for n, s in enumerate(samples) if n not in unreadable], recipe.seed)
    except DataError as error:
        raise DataError("\n".join([*list(unreadable.values())[:10], str(error)])) from None
    preprocessing = settle_preprocessing([f for f in facts if not f.error], recipe)
    backdrop, outline = _place(split.fit, preprocessing, recipe) or (None, None)
    for name, array in outline._asdict().items() if outline else ():
        np.save(folder / f"{name}.npy", array)
    view = _choose_view(outline, max(f.height for f in facts), max(f.width for f in facts))
    cutter = _Cutter(preprocessing, Locator(backdrop, outline, preprocessing.ignore), view, recipe.seed)
    measured, unusable = _cut_all(folder, cutter, split)
    settled = Settled(
        preprocessing=preprocessing,
        backdrop=backdrop,
        view=view,
        lights=teach_lights([(sample.condition, light) for sample, light in measured.items()]),
        unreadable=unreadable,
        unusable={n: unusable[s] for n, s in enumerate(samples) if s in unusable},
    )
    (folder / "settled.json").write_text(settled.model_dump_json(), encoding="utf-8")


def _place(
    fit: list[Sample], preprocessing: Preprocessing, recipe: Recipe
) -> tuple[Backdrop, Outline] | None:
    if recipe.background == "none":
        return None
    chosen = some_of(fit, _PLACEMENT_FRAMES, recipe.seed)
    cells = list(
        in_parallel("Finding the part", lambda s: Pyramid(load_frame(s, preprocessing)).cells, chosen)
    )
    found = learn_placement(cells, insist=recipe.background == "belt")
    if not found and recipe.background == "belt":
        raise DataError(
            "No part stands out from a belt in these frames. Set `background: none` in the recipe."
        )
    return found


def _choose_view(outline: Outline | None, height: float, width: float) -> View:
    if outline:
        x, y, columns, rows = cv2.boundingRect(cv2.bitwise_or(outline.body, outline.ever))
        height, width = (
            2 * CELL_PX * (max(side / 2 - start, start + length - side / 2) + MARGIN_CELLS - 1)
            for side, start, length in zip(outline.body.shape, (y, x), (rows, columns), strict=True)
        )
    scale = math.sqrt(height * width) / VIEW_SIDE_PX
    rows, columns = (16 * max(2, round(side / scale / 16)) for side in (height, width))
    return View(width=columns, height=rows, frame_px_per_px=max(height / rows, width / columns))


@dataclass(frozen=True)
class _Cutter:
    preprocessing: Preprocessing
    locator: Locator
    view: View
    seed: int

    def cut(self, number: int, sample: Sample, patches: int) -> tuple[Measured, dict[str, Array]] | str:
        """The frame's light and its rows of each array, or why it cannot be used."""
        frame = load_frame(sample, self.preprocessing)
        pyramid = Pyramid(frame)
        placement = self.locator.locate(pyramid)
        if doubt := self.locator.miscount(placement):
            return doubt.detail
        if not placement.scored.any():
            raise DataError(f"The regions in `ignore` cover all of {sample.path}. Make them smaller.")
        light = measure_light(pyramid, placement)
        if not patches:
            return light, {}
        pixels = enhance(frame, self.preprocessing.enhance)
        cells = varied_cells(
            pyramid.cells, placement.scored, patches, np.random.default_rng([self.seed, number])
        )
        cut = cut_patches(pixels, guide_of(pixels, placement), cells)
        view, scored = whole.view_of(pyramid if pixels is frame else Pyramid(pixels), placement, self.view)
        return light, {
            "patches": cut.pixels,
            "guides": cut.guides,
            "views": view[None],
            "views_scored": scored[None],
        }


def _cut_all(folder: Path, cutter: _Cutter, split: Split) -> tuple[dict[Sample, Measured], dict[Sample, str]]:
    per_frame = max(1, min(400, _PATCHES // len(split.fit)))
    jobs = [(s, per_frame) for s in split.fit] + [(s, 0) for s in split.held_out]
    stores: dict[str, Array] = {}
    measured: dict[Sample, Measured] = {}
    unusable: dict[Sample, str] = {}
    answers = in_parallel("Cutting patches", lambda n: cutter.cut(n, *jobs[n]), range(len(jobs)))
    for (sample, _), answer in zip(jobs, answers, strict=True):
        if isinstance(answer, str):
            unusable[sample] = answer
            continue
        for name, rows in answer[1].items():
            if name not in stores:
                shape = (len(split.fit) * len(rows), *rows.shape[1:])
                stores[name] = np.lib.format.open_memmap(folder / f"{name}.npy", "w+", rows.dtype, shape)
            stores[name][len(measured) * len(rows) :][: len(rows)] = rows
        measured[sample] = answer[0]
    return measured, unusable
