"""Trains and scores the rounds, keeping each step's result so that an interrupted run resumes."""

import hashlib
import multiprocessing
import shutil
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from tilewatch.errors import DataError, TilewatchError
from tilewatch.records import Reason
from tilewatch.support.files import write_atomically
from tilewatch.support.parallel import in_order
from tilewatch.vision.inspector import Inspector
from tilewatch_training.evaluation.outcomes import LabelledFrame, Outcome
from tilewatch_training.holdout.highlights import Highlight, measure_highlight
from tilewatch_training.holdout.splits import Round, Splits, value_on
from tilewatch_training.quiet import silenced
from tilewatch_training.recipe import Recipe
from tilewatch_training.samples import Sample

_STORE_VERSION = 1


@dataclass(frozen=True)
class Scored:
    """One test frame of one round."""

    round: str
    outcome: Outcome
    highlight: Highlight | None
    """None when the frame could not be scored."""


_SCORES = TypeAdapter(list[Scored])


class Rounds:
    """Files are named after a digest of all that went into them, so a stale one is never picked up."""

    def __init__(self, folder: Path, recipe: Recipe, say: Callable[[str], object]) -> None:
        self._folder, self._recipe, self._say = folder, recipe, say
        self._cache = folder / "prepared"
        self.unreadable: set[str] = set()
        """A message for each frame that training or scoring could not read."""
        folder.mkdir(parents=True, exist_ok=True)

    def run(self, splits: Splits) -> list[Scored]:
        """Each value's test frames are decoded once, for its own model and the random split's together."""
        scored = []
        for value, held_out in splits.held_out.items():
            slice_of_random = tuple(s for s in splits.random.test if value_on(splits.axis, s) == value)
            scored += self.score([Round(splits.random.name, splits.random.train, slice_of_random), held_out])
        shutil.rmtree(self._cache, ignore_errors=True)
        self.unreadable.update(str(s.outcome.detail) for s in scored if s.outcome.reason is Reason.UNREADABLE)
        return scored

    def model_path(self, round_: Round) -> Path:
        return self._path(round_.name, round_.train, ".tw")

    def _model(self, round_: Round) -> Path:
        """The round's model, trained if it is not there yet."""
        path = self.model_path(round_)
        if not path.exists():
            self._say(f"{round_.name}: training on {len(round_.train)} frames")
            # TensorFlow keeps the memory it has used, so each training gets a process of its own.
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as child:
                try:
                    warnings, unreadable = child.submit(
                        _train, list(round_.train), path, self._recipe, self._cache
                    ).result()
                except BrokenProcessPool:
                    raise TilewatchError(
                        f"The training for {round_.name} was killed, perhaps for lack of memory. Free some "
                        "and run the same command: finished rounds are kept."
                    ) from None
            self.unreadable.update(unreadable)
            for warning in warnings:
                self._say(f"  warning: {warning}")
        return path

    def score(self, rounds: Sequence[Round]) -> list[Scored]:
        name = rounds[-1].name
        path = self._path(name, [sample for r in rounds for sample in (*r.train, *r.test)], ".json")
        if path.exists():
            self._say(f"{name}: kept from an earlier run")
            try:
                return _SCORES.validate_json(path.read_bytes())
            except ValidationError:
                raise DataError(f"{path} is damaged. Delete it, and that round is scored again.") from None
        models = [self._model(round_) for round_ in rounds]
        self._say(f"{name}: scoring")
        with ExitStack() as stack:
            inspectors = [stack.enter_context(Inspector.load(model)) for model in models]
            scored = _score(rounds, inspectors)
        write_atomically(path, _SCORES.dump_json(scored))
        return scored

    def _path(self, name: str, samples: Sequence[Sample], suffix: str) -> Path:
        digest = hashlib.sha256(
            f"{_STORE_VERSION} {version('tilewatch')} {self._recipe.model_dump_json()}".encode()
        )
        for sample in samples:
            stats = [path.stat() for path in (sample.path, sample.mask) if path]
            digest.update(ascii([sample, [(stat.st_size, stat.st_mtime_ns) for stat in stats]]).encode())
        return self._folder / f"{name.replace(' ', '-')}-{digest.hexdigest()[:12]}{suffix}"


def _train(samples: list[Sample], out: Path, recipe: Recipe, cache: Path) -> tuple[list[str], list[str]]:
    with silenced():
        from tilewatch_training.pipeline import train_model

    trained = train_model(samples, out, recipe, cache=cache)
    return trained.warnings, trained.unreadable


def _score(rounds: Sequence[Round], inspectors: Sequence[Inspector]) -> list[Scored]:
    tests = [set(round_.test) for round_ in rounds]
    scored = []
    for frame in in_order(
        LabelledFrame.read, list(dict.fromkeys(sample for round_ in rounds for sample in round_.test))
    ):
        highlight = None
        for round_, test, inspector in zip(rounds, tests, inspectors, strict=True):
            if frame.sample not in test:
                continue
            outcome, _ = frame.inspect(inspector)
            if not highlight and frame.pixels is not None and outcome.score is not None:
                highlight = measure_highlight(
                    inspector.conform(frame.pixels), inspector.spec.backdrop, frame.truth
                )
            scored.append(Scored(round_.name, outcome, highlight))
    return scored
