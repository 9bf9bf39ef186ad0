"""Whole data sets of rendered frames, written with masks and a manifest."""

import os
import shutil
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple, dataclass, replace
from pathlib import Path

from tilewatch.dataset.images import write_image
from tilewatch.dataset.manifest import MANIFEST_NAME, Row, write_manifest
from tilewatch.errors import ConfigError, TilewatchError
from tilewatch.tools.commissioning.matrix import Matrix, condition_folder
from tilewatch_training.simulator.faults import FAULTS
from tilewatch_training.simulator.flaws import FLAWS, Flaw
from tilewatch_training.simulator.light import Light
from tilewatch_training.simulator.scene import NOMINAL_LIGHT, Scene, render

MATRIX_LIGHTS = tuple(Light(*condition) for condition in Matrix().conditions)

_MAX_THREADS = 8
_SEEDS_PER_SET = 1_000_000


@dataclass(frozen=True)
class Shot:
    """One frame of a set, before it is rendered."""

    name: str
    """Its path in the set, without the suffix."""
    scene: Scene
    light: Light
    split: str | None = None
    placement: int = 0

    @property
    def defect_type(self) -> str | None:
        return self.scene.flaws[0].type if self.scene.flaws else self.scene.fault


def _part(base: Scene, number: int, kind: str, strength: float) -> Scene:
    """Part `number` of the set that `base` seeds. Sets with different seeds share no part."""
    return replace(
        base,
        seed=(base.seed + 1) * _SEEDS_PER_SET + number,
        flaws=(Flaw(kind, strength),) if kind in FLAWS else (),
        fault=kind if kind in FAULTS else None,
    )


def inspection_set(
    base: Scene,
    *,
    train: int = 40,
    good: int = 20,
    per_flaw: int = 10,
    per_fault: int = 2,
    strength: float = 1.0,
    light: Light = NOMINAL_LIGHT,
) -> list[Shot]:
    """The MVTec layout. `base` gives the seed, design, frame size and colour."""
    groups = [("train", "good", train), ("test", "good", good)]
    groups += [("test", kind, per_flaw) for kind in FLAWS] + [("test", kind, per_fault) for kind in FAULTS]
    frames = [(split, kind, index) for split, kind, count in groups for index in range(count)]
    return [
        Shot(f"{split}/{kind}/{index:03}", _part(base, number, kind, strength), light, split)
        for number, (split, kind, index) in enumerate(frames)
    ]


def matrix_set(
    base: Scene,
    *,
    good: int = 40,
    defective: int = 20,
    strength: float = 1.0,
    lights: Sequence[Light] = MATRIX_LIGHTS,
) -> list[Shot]:
    """The capture matrix: the same parts under every light, laid down anew for each."""
    kinds = ["good"] * good + [FLAWS[number % len(FLAWS)] for number in range(defective)]
    return [
        Shot(
            f"{condition_folder(*astuple(light))}/{kind}/{number:03}",
            _part(base, number, kind, strength),
            light,
            placement=placement,
        )
        for placement, light in enumerate(lights)
        for number, kind in enumerate(kinds)
    ]


def write_set(
    folder: Path,
    shots: Sequence[Shot],
    *,
    suffix: str = ".png",
    defocus_px: float = 0,
    on_frame: Callable[[], object] = lambda: None,
) -> list[Row]:
    """Render into a folder that is new or empty. The manifest is written last, so it marks a whole set."""
    if folder.exists() and any(folder.iterdir()):
        raise ConfigError(f"{folder} is not empty. Name a new folder, so that nothing is overwritten.")
    folder.mkdir(parents=True, exist_ok=True)
    needed = sum(shot.scene.size[0] * shot.scene.size[1] * (3 if shot.scene.rgb else 1) for shot in shots)
    if needed > (free := shutil.disk_usage(folder).free):
        raise TilewatchError(
            f"{len(shots)} frames take up to {needed / 1e9:.1f} GB, and {folder} has {free / 1e9:.1f} GB "
            "free. Make room, or render fewer or smaller frames."
        )
    rows = []
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_THREADS)) as pool:
        for row in pool.map(lambda shot: _write_shot(folder, shot, suffix, defocus_px), shots):
            rows.append(row)
            on_frame()
    write_manifest(folder / MANIFEST_NAME, rows)
    return rows


def _write_shot(folder: Path, shot: Shot, suffix: str, defocus_px: float) -> Row:
    frame = render(shot.scene, shot.light, shot=shot.placement, defocus_px=defocus_px)
    write_image(folder / (shot.name + suffix), frame.pixels)
    mask = f"ground_truth/{shot.name.removeprefix('test/')}_mask.png" if frame.truth else None
    if mask:
        write_image(folder / mask, frame.mask)
    return Row(
        file=shot.name + suffix,
        part=f"{shot.scene.design}-{shot.scene.seed}",
        defective=bool(frame.truth),
        defect_type=shot.defect_type,
        elevation=shot.light.elevation_deg,
        azimuth=shot.light.azimuth_deg,
        level=shot.light.level,
        mask=mask,
        boxes=tuple(truth.box for truth in frame.truth),
        split=shot.split,
    )
