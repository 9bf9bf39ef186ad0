"""Streams the training frames into patches and views on disk, and keeps those for the next run."""

import fcntl
import hashlib
import os
import shutil
import tempfile
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import numpy as np

from tilewatch.errors import DataError
from tilewatch.records import Array
from tilewatch.vision.light_blocks import measure_blocks
from tilewatch.vision.light_measures import measure_light
from tilewatch.vision.lighting import LightingGuard
from tilewatch.vision.locator import Locator, Outline
from tilewatch.vision.preprocessing import enhance
from tilewatch.vision.pyramid import Pyramid
from tilewatch.vision.spec import Backdrop, Preprocessing, Spec, TaughtLight, View
from tilewatch.vision.view import Picture, picture_of
from tilewatch_training.learning.lights import Lit, teach_lights
from tilewatch_training.learning.patches import Patches, cut_patches, guide_of, varied_cells
from tilewatch_training.learning.placement import allowing, learn_placement
from tilewatch_training.learning.survey import (
    Split,
    in_parallel,
    load_frame,
    read_facts,
    settle_preprocessing,
    some_of,
    split_frames,
)
from tilewatch_training.learning.views import ViewSize, views_to_try
from tilewatch_training.recipe import Recipe
from tilewatch_training.samples import Sample

_PATCHES = 8000
_PLACEMENT_FRAMES = 120
_KEPT_RUNS = 3
_CACHE_VERSION = 2


class Settled(Spec):
    preprocessing: Preprocessing
    backdrop: Backdrop | None
    views: dict[ViewSize, View]
    lights: tuple[TaughtLight, ...]
    patches_per_frame: int
    unreadable: dict[int, str]
    """By position in the samples."""
    unusable: dict[int, str]
    """Good frames that do not show one whole part."""
    oddly_lit: dict[int, str]
    """Good frames that lie outside the limits that the others set."""


@dataclass(frozen=True)
class Prepared:
    settled: Settled
    outline: Outline | None
    split: Split
    patches: Patches
    """As many for each of `split.fit`."""
    pictures: dict[ViewSize, dict[Sample, Picture]]
    """For every good frame. Like the patches, they stay on disk."""


def default_cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tilewatch"


def prepare(samples: Sequence[Sample], hashes: Sequence[str], recipe: Recipe, cache: Path) -> Prepared:
    used = recipe.model_dump_json(
        include={"seed", "background", "ignore", "enhance", "bit_depth", "um_per_px", "view"}
    )
    parts = {part: number for number, part in enumerate(dict.fromkeys(s.part for s in samples))}
    labels = [(parts[s.part], s.defective, s.relabelled, s.condition) for s in samples]
    key = hashlib.sha256(repr((_CACHE_VERSION, version("tilewatch"), used, hashes, labels)).encode())
    folder = cache / f"prepared-{key.hexdigest()[:24]}"
    cache.mkdir(parents=True, exist_ok=True)
    with (cache / "prepared.lock").open("w") as lock:
        # Nothing is evicted while any training makes or opens its data. Mapped files outlive their names.
        fcntl.flock(lock, fcntl.LOCK_SH)
        if not folder.exists():
            with tempfile.TemporaryDirectory(prefix="prepared-draft-", dir=cache) as draft:
                _write(Path(draft), samples, recipe)
                if not folder.exists():
                    Path(draft).rename(folder)
        folder.touch()
        try:
            prepared = _read(folder, samples, recipe)
        except (OSError, ValueError):
            raise DataError(f"The prepared data in {folder} is damaged. Delete that folder.") from None
        with suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            for stale in sorted(cache.glob("prepared-*"), key=lambda path: -path.stat().st_mtime)[
                _KEPT_RUNS:
            ]:
                shutil.rmtree(stale, ignore_errors=True)
    return prepared


def _read(folder: Path, samples: Sequence[Sample], recipe: Recipe) -> Prepared:
    def array(name: str) -> Array:
        return np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r"))

    def pictures(size: ViewSize) -> dict[Sample, Picture]:
        rows = map(Picture, *(array(f"{size}_{name}") for name in Picture._fields))
        return dict(zip(split.good, rows, strict=False))

    settled = Settled.model_validate_json((folder / "settled.json").read_bytes())
    split = split_frames([s for n, s in enumerate(samples) if n not in settled.unreadable], recipe.seed)
    unusable = {samples[n] for n in settled.unusable}
    split = Split(*([s for s in side if s not in unusable] for side in split))
    count = settled.patches_per_frame * len(split.fit)
    return Prepared(
        settled,
        Outline(*map(array, Outline._fields)) if settled.backdrop else None,
        split,
        Patches(array("patches")[:count], array("guides")[:count]),
        {size: pictures(size) for size in settled.views},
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
    views = views_to_try(outline, max(f.height for f in facts), max(f.width for f in facts), recipe)
    cutter = _Cutter(preprocessing, Locator(backdrop, outline, preprocessing.ignore), views, recipe.seed)
    per_frame = max(1, min(400, _PATCHES // len(split.fit)))
    lit, unusable = _cut_all(folder, cutter, split, per_frame)
    lights = teach_lights(lit)
    guard = LightingGuard(lights)
    doubts = {s: guard.check(light.measured).doubt for s, light in lit.items() if not s.relabelled}
    settled = Settled(
        preprocessing=preprocessing,
        backdrop=backdrop,
        views=views,
        lights=lights,
        patches_per_frame=per_frame,
        unreadable=unreadable,
        unusable={n: unusable[s] for n, s in enumerate(samples) if s in unusable},
        oddly_lit={n: f"odd {d.reason.word}" for n, s in enumerate(samples) if (d := doubts.get(s))},
    )
    (folder / "settled.json").write_text(settled.model_dump_json(), encoding="utf-8")


def _place(
    fit: list[Sample], preprocessing: Preprocessing, recipe: Recipe
) -> tuple[Backdrop, Outline] | None:
    if recipe.background == "none":
        return None
    chosen = some_of([sample for sample in fit if not sample.relabelled], _PLACEMENT_FRAMES, recipe.seed)
    cells = list(
        in_parallel("Finding the part", lambda s: Pyramid(load_frame(s, preprocessing)).cells, chosen)
    )
    found = learn_placement(cells, insist=recipe.background == "belt")
    if not found and recipe.background == "belt":
        raise DataError(
            "No part stands out from a background in these frames. Set `background: none` in the recipe."
        )
    if not found:
        return None
    relabelled = (Pyramid(load_frame(sample, preprocessing)) for sample in fit if sample.relabelled)
    return found[0], allowing(*found, relabelled)


@dataclass(frozen=True)
class _Cutter:
    preprocessing: Preprocessing
    locator: Locator
    views: dict[ViewSize, View]
    seed: int

    def cut(self, number: int, sample: Sample, patches: int) -> tuple[Lit, dict[str, Array]] | str:
        """The frame's light and its rows of each array, or why it cannot be used."""
        frame = load_frame(sample, self.preprocessing)
        pyramid = Pyramid(frame)
        placement = self.locator.locate(pyramid)
        if doubt := self.locator.miscount(placement):
            return doubt.detail
        pixels = enhance(frame, self.preprocessing.enhance)
        enhanced = pyramid if pixels is frame else Pyramid(pixels)
        rows: dict[str, Array] = {}
        for size, view in self.views.items():
            picture = picture_of(enhanced, placement, view)
            if not picture.scored.any():
                raise DataError(f"The regions in `ignore` cover all of {sample.path}. Make them smaller.")
            rows |= {f"{size}_{name}": array[None] for name, array in picture._asdict().items()}
        if patches:
            rng = np.random.default_rng([self.seed, number])
            cells = varied_cells(pyramid.cells, placement.scored, patches, rng)
            rows["patches"], rows["guides"] = cut_patches(pixels, guide_of(pixels, placement), cells)
        return Lit(measure_light(pyramid, placement), measure_blocks(frame)), rows


def _cut_all(
    folder: Path, cutter: _Cutter, split: Split, per_frame: int
) -> tuple[dict[Sample, Lit], dict[Sample, str]]:
    jobs = [(s, per_frame) for s in split.fit] + [(s, 0) for s in split.held_out]
    stores: dict[str, Array] = {}
    filled: Counter[str] = Counter()
    lit: dict[Sample, Lit] = {}
    unusable: dict[Sample, str] = {}
    answers = in_parallel("Cutting patches", lambda n: cutter.cut(n, *jobs[n]), range(len(jobs)))
    for (sample, _), answer in zip(jobs, answers, strict=True):
        if isinstance(answer, str):
            unusable[sample] = answer
            continue
        lit[sample], arrays = answer
        for name, rows in arrays.items():
            if name not in stores:
                # The file is sparse, so the rows that held-out frames leave empty cost nothing.
                shape = (len(jobs) * len(rows), *rows.shape[1:])
                stores[name] = np.lib.format.open_memmap(folder / f"{name}.npy", "w+", rows.dtype, shape)
            stores[name][filled[name] :][: len(rows)] = rows
            filled[name] += len(rows)
    return lit, unusable
