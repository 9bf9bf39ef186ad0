"""Trains the tile network in rounds. Between them, the model so far looks for hard examples."""

import numpy as np

from tilewatch.cli.terminal import progress_bar
from tilewatch.vision.model_file import Model
from tilewatch_training.learning import examples
from tilewatch_training.learning.assembly import with_members, with_record
from tilewatch_training.learning.augmentation import Augmenter
from tilewatch_training.learning.batches import Batches
from tilewatch_training.learning.calibration import least_tile_spread, peaks_of
from tilewatch_training.learning.patches import Patches
from tilewatch_training.learning.preparation import Prepared
from tilewatch_training.learning.survey import lit_all_round, some_of, some_with_relabelled
from tilewatch_training.learning.thresholds import strays
from tilewatch_training.learning.tile_training import TileTrainer
from tilewatch_training.learning.whole_training import WholeTrainer
from tilewatch_training.recipe import Recipe
from tilewatch_training.samples import Sample

_PLAIN_STEPS, _ROUGH_STEPS = 6000, 3000
"""On a rough part the faintest marks are out of reach, and more steps would not find them."""
_ROUNDS = (0.35, 0.65, 1.0)
"""The share of the steps at the end of each."""
_MINED_FRAMES = 150
_SCREENED_FRAMES = 500


class TileSchedule:
    """Making one trains the first round, before any hard example has been learned as good."""

    def __init__(self, model: Model, prepared: Prepared, whole: WholeTrainer, recipe: Recipe) -> None:
        self.model, self._split, self._size, self._seed = model, prepared.split, whole.size, recipe.seed
        self._steps = recipe.steps or (_PLAIN_STEPS if whole.is_plain() else _ROUGH_STEPS)
        augmenter = Augmenter(recipe.augmentation, lit_all_round(self._split.fit))
        batches = Batches(prepared.patches, augmenter, recipe.seed)
        self.trainer = TileTrainer(batches, model.spec.preprocessing.channels, self._steps, recipe)
        self._train(0)

    def marked_frames(self) -> list[Sample]:
        """Good frames with a mark that the network rates far above any on the others."""
        trusted = [sample for sample in self._split.good if not sample.relabelled]
        peaks = peaks_of(
            "Screening the good frames", self.model, some_of(trusted, _SCREENED_FRAMES, self._seed)
        )
        scores = np.array([own["tile"] for own in peaks.values()])
        # Twice the least spread, since a harmless speck that is left out would never be learned.
        return [list(peaks)[n] for n in strays(scores, 2 * least_tile_spread(self.model, self._size))]

    def finish(self, real_defects: list[Patches]) -> None:
        batches = self.trainer.batches
        hard: list[Patches] = []
        batches.real = Patches.joined(real_defects)
        for number in range(len(_ROUNDS) - 1):
            mined = some_with_relabelled(self._split.fit, _MINED_FRAMES, self._seed + number)
            hard += examples.hard_patches(self.model, mined)
            batches.hard = Patches.joined(hard)
            self._train(number + 1)
        self.model = with_members(self.model, self.trainer.export_autoencoder(), {})
        self.model = with_record(self.model, losses=self.trainer.loss_curves())

    def _train(self, number: int) -> None:
        trainer, last_step = self.trainer, round(_ROUNDS[number] * self._steps)
        with progress_bar(
            f"Training, part {number + 1} of {len(_ROUNDS)}", last_step - trainer.step
        ) as advance:
            trainer.train_until(last_step, advance)
        weights = {"tile/channel_weights": trainer.channel_weights()}
        self.model = with_members(self.model, {"tile": trainer.export_scorer()}, weights)
