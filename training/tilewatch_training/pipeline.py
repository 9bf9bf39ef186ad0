"""From samples to a model file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

import numpy as np

from tilewatch.cli.terminal import progress_bar
from tilewatch.support.files import write_atomically
from tilewatch.vision.model_file import Model, pack_model, unpack_model
from tilewatch.vision.spec import ModelSpec, TrainingRecord
from tilewatch_training.learning import examples
from tilewatch_training.learning.augmentation import Augmenter
from tilewatch_training.learning.backbone import load_weights
from tilewatch_training.learning.batches import Batches
from tilewatch_training.learning.calibration import calibrated, review
from tilewatch_training.learning.defect_types import with_defect_types
from tilewatch_training.learning.patches import Patches
from tilewatch_training.learning.preparation import Prepared, default_cache, prepare
from tilewatch_training.learning.quantise import Exported
from tilewatch_training.learning.survey import distinct, lit_all_round, some_of
from tilewatch_training.learning.tile_training import TileTrainer
from tilewatch_training.learning.whole_training import WholeLook, fit_defect_head, fit_whole_look
from tilewatch_training.recipe import Recipe
from tilewatch_training.samples import Sample

_MINING_AT = (0.35, 0.65)
"""The shares of the training after which the model so far looks for hard examples."""
_MINED_FRAMES = 150
_REVIEWED_FRAMES = 500
_DULL_TILES = (
    "Good frames vary so much in fine detail that this model will miss most defects of a few pixels. "
    "Remove dirty parts from the training frames, add more frames, or train for more `steps`."
)


@dataclass(frozen=True)
class Trained:
    spec: ModelSpec
    warnings: list[str]
    unreadable: list[str]
    """A message for each file that could not be read. The model was made from the others."""


def train_model(samples: Sequence[Sample], out: Path, recipe: Recipe, cache: Path | None = None) -> Trained:
    """Learn from the good samples, and from the defective ones among them, and write the model."""
    samples, hashes = distinct(samples)
    weights = load_weights(recipe.weights)
    prepared = prepare(samples, hashes, recipe, cache or default_cache())
    split, settled = prepared.split, prepared.settled
    look = fit_whole_look(prepared, weights, Augmenter(recipe.augmentation), recipe.seed)
    model = _frame_of(prepared, out.stem).with_spec(view=look.view)
    model = _with_graphs(model, {"encoder": look.encoder, "memory": look.memory})
    model.arrays["whole/usual_error"] = np.array(look.usual_error)
    model, painted_score = _with_tile_look(model, prepared, look, recipe)
    model, failed, proof = calibrated(model, split.held_out, recipe.false_reject_rate)
    model = with_defect_types(model, split.defective, recipe.seed)
    warnings = [f"{samples[n].path} was left out. {cause}" for n, cause in settled.unusable.items()]
    reviewed = failed + _with_relabelled(split.fit, _REVIEWED_FRAMES, recipe.seed)
    warnings += review(model, reviewed, split.defective, look.oddness)
    if model.spec.scales["tile"].threshold > painted_score:
        warnings.append(_DULL_TILES)
    model = _with_record(
        model,
        tilewatch_version=version("tilewatch"),
        recipe=recipe.model_dump(mode="json", exclude={"weights"}),
        frames={name: len(side) for name, side in split._asdict().items()},
        conditions=tuple(c for c in dict.fromkeys(tuple(s.condition) for s in split.fit) if c != (None,) * 3),
        notes=(proof,),
        file_hashes=tuple(filter(None, hashes)),
    )
    content = pack_model(model)
    spec = unpack_model(content, out).spec
    out.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(out, content)
    return Trained(spec, warnings, list(settled.unreadable.values()))


def _frame_of(prepared: Prepared, name: str) -> Model:
    """A model with everything that preparation settled, and no graphs yet."""
    found, outline = prepared.settled, prepared.outline
    spec = ModelSpec(
        name=name,
        preprocessing=found.preprocessing,
        backdrop=found.backdrop,
        view=found.view,
        lights=found.lights,
    )
    return Model(spec, {}, {f"outline/{k}": v for k, v in outline._asdict().items()} if outline else {})


def _with_record(model: Model, **changes: object) -> Model:
    return model.with_spec(training=TrainingRecord.model_validate(dict(model.spec.training) | changes))


def _with_graphs(model: Model, exported: dict[str, Exported]) -> Model:
    model = replace(model, graphs=model.graphs | {name: e.graph for name, e in exported.items()})
    agreement = model.spec.training.int8_agreement | {name: e.agreement for name, e in exported.items()}
    return _with_record(model, int8_agreement=agreement)


def _with_relabelled(fit: list[Sample], count: int, seed: int) -> list[Sample]:
    return some_of([s for s in fit if not s.relabelled], count, seed) + [s for s in fit if s.relabelled]


def _with_tile_look(model: Model, prepared: Prepared, look: WholeLook, recipe: Recipe) -> tuple[Model, float]:
    """The model, and the raw score that its tile look gives to the plainer painted defects."""
    split = prepared.split
    batches = Batches(prepared.patches, Augmenter(recipe.augmentation, lit_all_round(split.fit)), recipe.seed)
    trainer = TileTrainer(batches, model.spec.preprocessing.channels, recipe)
    model.arrays["tile/channel_weights"] = trainer.channel_weights()
    hard: list[Patches] = []
    for number, share in enumerate((*_MINING_AT, 1.0)):
        last_step = round(share * recipe.steps)
        with progress_bar(
            f"Training, part {number + 1} of {len(_MINING_AT) + 1}", last_step - trainer.step
        ) as advance:
            trainer.train_until(last_step, advance)
        model = _with_graphs(model, {"tile": trainer.export_scorer()})
        if share < 1:
            hard += examples.hard_patches(
                model, _with_relabelled(split.fit, _MINED_FRAMES, recipe.seed + number)
            )
            batches.hard = Patches.joined(hard)
        if number == 0 and split.defective:
            # Finding an unmasked defect takes both looks on one scale.
            scaled, _, _ = calibrated(model, split.held_out, recipe.false_reject_rate)
            patches, codes = examples.real_defects(scaled, split.defective, recipe.seed)
            batches.real = Patches.joined(patches)
            if any(map(len, codes)):
                model.arrays["whole/defect_head"] = fit_defect_head(look, np.concatenate(codes))
    model = _with_record(_with_graphs(model, trainer.export_autoencoder()), losses=trainer.loss_curves())
    return model, trainer.painted_score()
