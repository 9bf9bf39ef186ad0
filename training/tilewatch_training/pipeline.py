"""From samples to a model file."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from threadpoolctl import threadpool_limits

from tilewatch.records import Verdict
from tilewatch.support.files import write_atomically
from tilewatch.vision.detectors.spot import FRAME_PX_PER_PX
from tilewatch.vision.inspector import Inspector
from tilewatch.vision.model_file import Model, pack_model, unpack_model
from tilewatch.vision.spec import ModelSpec
from tilewatch_training.learning import examples
from tilewatch_training.learning.assembly import bare_model, with_members, with_record
from tilewatch_training.learning.calibration import Calibration
from tilewatch_training.learning.defect_types import with_defect_types
from tilewatch_training.learning.preparation import default_cache, prepare
from tilewatch_training.learning.pretrained import DINO, RESNET, load_weights
from tilewatch_training.learning.spot_training import SpotTrainer
from tilewatch_training.learning.survey import distinct, in_parallel, some_of
from tilewatch_training.learning.suspects import Suspects, listed
from tilewatch_training.learning.tile_schedule import TileSchedule
from tilewatch_training.learning.whole_training import train_whole
from tilewatch_training.recipe import Recipe
from tilewatch_training.samples import Sample

_SPREAD_FRAMES = 60
_ROUGH = (
    "This part's surface varies so much in fine detail that faint marks of a few pixels will be missed. "
    "Clean parts, softer light or real examples of such marks help."
)
_PASSING = "These known defects would PASS with this model. Do not use it until you know why:"


@dataclass(frozen=True)
class Trained:
    spec: ModelSpec
    warnings: list[str]
    unreadable: list[str]
    """A message for each file that could not be read. The model was made from the others."""


def train_model(samples: Sequence[Sample], out: Path, recipe: Recipe, cache: Path | None = None) -> Trained:
    """Learn from the good samples, and from the defective ones among them, and write the model."""
    # The linear algebra here is in small pieces, and its idle threads would spin on cores that others need.
    with threadpool_limits(1):
        training = _Training(*distinct(samples), recipe, cache or default_cache())
        model = training.run(out.stem)
    content = pack_model(model)
    spec = unpack_model(content, out).spec
    out.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(out, content)
    return Trained(spec, training.warnings, list(training.prepared.settled.unreadable.values()))


class _Training:
    def __init__(self, samples: list[Sample], hashes: list[str], recipe: Recipe, cache: Path) -> None:
        self._samples, self._hashes, self._recipe, self._cache = samples, hashes, recipe, cache
        self._dino, self._resnet = (load_weights(network, recipe.weights) for network in (DINO, RESNET))
        self._suspects = Suspects(recipe.keep_suspects)
        self.prepared = prepare(samples, hashes, recipe, cache)
        self._whole = train_whole(self.prepared, self._dino, recipe)
        self.warnings: list[str] = []

    def run(self, name: str) -> Model:
        oddly_lit = {self._samples[n]: cause for n, cause in self.prepared.settled.oddly_lit.items()}
        self._sift(dict.fromkeys(self._whole.odd_frames(), "unlike every other frame") | oddly_lit)
        tiles = self._start_tiles(name)
        if self._sift(dict.fromkeys(tiles.marked_frames(), "a small mark unlike any on the others")):
            tiles = self._start_tiles(name)
        split, seed = self.prepared.split, self._recipe.seed
        real_defects = []
        if split.defective:
            # Finding a defect that has no mask takes the detectors on one scale.
            scaled = _finished(tiles.model, self._calibration(tiles.model))
            real_defects = examples.real_patches(scaled, split.defective, seed)
        tiles.finish(real_defects)
        calibration = self._calibration(tiles.model)
        is_rough = tiles.trainer.probe_score() < calibration.thresholds["tile"]
        if is_rough and self._whole.view.frame_px_per_px > FRAME_PX_PER_PX:
            is_backup = self._whole.size == "large"
            calibration.add(SpotTrainer(tiles.model, split.good, self._resnet, seed, is_backup))
        if split.defective:
            examples.teach(_finished(tiles.model, calibration), split.defective, calibration.memories)
            calibration.set_memories()
        model = _finished(tiles.model, calibration)
        calibration.lower_for(model, split.defective)
        model = with_defect_types(model.with_spec(scales=calibration.scales), split.defective, seed)
        return self._reviewed(model, (calibration.proof, _ROUGH) if is_rough else (calibration.proof,))

    def _sift(self, suspects: dict[Sample, str]) -> bool:
        """Start again if there are any. They had a say in the outline and the patches too."""
        if suspects:
            self._samples, self._hashes = self._suspects.sift(suspects, self._samples, self._hashes)
            self.prepared = prepare(self._samples, self._hashes, self._recipe, self._cache)
            same_view = self._recipe.model_copy(update={"view": self._whole.size})
            self._whole = train_whole(self.prepared, self._dino, same_view)
        return bool(suspects)

    def _start_tiles(self, name: str) -> TileSchedule:
        model = bare_model(self.prepared, self._whole.view, name)
        return TileSchedule(model, self.prepared, self._whole, self._recipe)

    def _calibration(self, model: Model) -> Calibration:
        split, recipe = self.prepared.split, self._recipe
        learned = some_of(
            [sample for sample in split.fit if not sample.relabelled], _SPREAD_FRAMES, recipe.seed
        )
        return Calibration(model, split.held_out, learned, self._whole, recipe.false_reject_rate)

    def _reviewed(self, model: Model, notes: tuple[str, ...]) -> Model:
        """The model with the record of its training. This also sets the warnings."""
        split = self.prepared.split
        unusable = self.prepared.settled.unusable
        self.warnings = [f"{self._samples[n].path} was left out. {cause}" for n, cause in unusable.items()]
        if self._suspects.causes:
            self.warnings.append(self._suspects.warning)
        if passing := _passing(model, split.defective):
            self.warnings.append(listed(_PASSING, passing))
        conditions = dict.fromkeys(tuple(sample.condition) for sample in split.fit)
        return with_record(
            model,
            tilewatch_version=version("tilewatch"),
            recipe=self._recipe.model_dump(mode="json", exclude={"weights"}),
            frames={side: len(samples) for side, samples in split._asdict().items()},
            conditions=tuple(condition for condition in conditions if condition != (None,) * 3),
            imaging=dict(setting for sample in self._samples for setting in sample.imaging),
            notes=notes,
            passing_defects=tuple(sample.path.name for sample in passing),
            file_hashes=tuple(filter(None, self._hashes)),
        )


def _finished(model: Model, calibration: Calibration) -> Model:
    """The model with the memories and the scales as they now are."""
    for memory in calibration.memories:
        model = with_members(model, *memory.export())
    return model.with_spec(scales=calibration.scales)


def _passing(model: Model, defective: Sequence[Sample]) -> dict[Sample, str]:
    """The known defects that the finished model passes, judged by the line's own code."""
    with closing(Inspector(model)) as inspector:
        results = in_parallel(
            "Judging the known defects", lambda s: inspector.inspect_file(s.path), defective
        )
        return {
            sample: f"score {result.score:.2f}"
            for sample, result in zip(defective, results, strict=True)
            if result.verdict is Verdict.OK
        }
