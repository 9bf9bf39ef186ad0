"""The demo's folder: parts to learn from, parts for the line, and the model. Each is made only once."""

import random
import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from tilewatch.cli.terminal import progress_bar
from tilewatch.dataset.manifest import MANIFEST_NAME, Row, read_manifest
from tilewatch.errors import ConfigError, ModelError
from tilewatch.vision.inspector import Inspector
from tilewatch_training.datasets import training_samples
from tilewatch_training.quiet import silenced
from tilewatch_training.recipe import Recipe
from tilewatch_training.simulator import UM_PER_PX, Scene
from tilewatch_training.simulator.sets import Shot, inspection_set, write_set

_GOOD_ON_LINE, _PER_FLAW_ON_LINE = 14, 3


class Workshop:
    def __init__(self, folder: Path, size: tuple[int, int], say: Callable[[str], None]) -> None:
        self.folder, self.line, self.model = folder, folder / "line", folder / "bracket.tw"
        self._scene, self._say = Scene(size=size), say
        marker, size_text = folder / ".tilewatch-demo", f"{size[0]}x{size[1]}"
        if not marker.exists():
            if folder.exists() and any(folder.iterdir()):
                raise ConfigError(f"{folder} holds other files. Name a new folder for the demo.")
            folder.mkdir(parents=True, exist_ok=True)
            marker.write_text(size_text)
        if marker.read_text() != size_text:
            raise ConfigError(f"{folder} holds a demo with --size {marker.read_text()}. Name a new folder.")

    def make_model(self, steps: int | None) -> None:
        try:
            Inspector.load(self.model).close()
            return self._say(f"Using {self.model} again.")
        except ModelError:
            parts = self.folder / "good-parts"
        self._render(
            parts, inspection_set(self._scene, good=0, per_flaw=0, per_fault=0), "good parts to learn from"
        )
        self._say("Training on them. This takes a few minutes, and happens only once.")
        with silenced():
            from tilewatch_training.pipeline import train_model

        recipe = Recipe(um_per_px=UM_PER_PX, steps=steps)
        train_model(training_samples(parts), self.model, recipe, self.folder / "cache")
        return shutil.rmtree(self.folder / "cache", ignore_errors=True)

    def make_line(self) -> list[Row]:
        """Parts that training never saw, mixed, and then one empty belt."""
        unseen = replace(self._scene, seed=1)
        shots = inspection_set(unseen, train=0, good=_GOOD_ON_LINE, per_flaw=_PER_FLAW_ON_LINE, per_fault=0)
        random.Random(0).shuffle(shots)
        shots.append(replace(shots[0], scene=replace(unseen, parts=0)))
        self._render(
            self.line,
            [replace(shot, name=f"frames/{n:02}") for n, shot in enumerate(shots, 1)],
            "parts for the line",
        )
        return read_manifest(self.line / MANIFEST_NAME)

    def _render(self, folder: Path, shots: list[Shot], what: str) -> None:
        if not (folder / MANIFEST_NAME).exists():
            # The manifest comes last, so this is what an interrupted demo left.
            shutil.rmtree(folder, ignore_errors=True)
            self._say(f"Rendering {len(shots)} {what}.")
            with progress_bar("Rendering", len(shots)) as advance:
                write_set(folder, shots, on_frame=advance)
