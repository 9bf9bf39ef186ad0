"""Trains the tile network, and exports its graphs."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tilewatch.records import Floats
from tilewatch.vision.tiling import CROP_PX, RIM_PX, TILE_INPUT_PX, crop_around
from tilewatch_training.learning.batches import Batch, Batches
from tilewatch_training.learning.losses import OBJECTIVES
from tilewatch_training.learning.patches import PART, PATCH_CELLS, PATCH_PX
from tilewatch_training.learning.probes import with_probe
from tilewatch_training.learning.quantise import Exported, export_int8, scaled
from tilewatch_training.learning.tile_network import TileNetwork
from tilewatch_training.recipe import Recipe

_RATE = 4e-3
_HARDNESS = 0.5
_MISSED = 0.25
"""Painted defects are kept just so faint that the network misses this share of their cells."""
_BOLDNESS = (0.6, 6.0)
_CURVE_POINTS = 100
_EXAMPLE_BATCHES = 12
_PROBES = 128


class TileTrainer:
    def __init__(self, batches: Batches, channels: int, steps: int, recipe: Recipe) -> None:
        keras.utils.set_random_seed(recipe.seed)
        self.batches = batches
        self.step, self._steps = 0, steps
        self._objective = OBJECTIVES[recipe.loss]
        self._network = TileNetwork(channels, self._objective.resting_output)
        self._model = self._network.model(CROP_PX, "score", "reconstruction")
        warm_up = steps // 30
        schedule = keras.optimizers.schedules.CosineDecay(
            0.0, steps - warm_up, alpha=0.01, warmup_target=_RATE, warmup_steps=warm_up
        )
        self._optimiser = keras.optimizers.Adam(schedule, beta_2=0.99, global_clipnorm=2.0)
        self._optimiser.build(self._model.trainable_variables)
        self._learn = tf.function(self._learn_from, autograph=False)
        self._history: list[list[float]] = []
        self._boldness = _BOLDNESS[1] / 2

    def _learn_from(self, batch: Batch) -> Any:
        # At full weight from the start, the hardest good cells would teach the head to say nothing.
        hardness = _HARDNESS * tf.minimum(
            1.0, tf.cast(self._optimiser.iterations, tf.float32) / (self._steps / 2)
        )
        with tf.GradientTape() as tape:
            output, restored = self._model((batch.inputs - 128) / 128, training=True)
            one_class = self._objective.loss(output[..., 0], batch.defective, batch.good, hardness)
            target = (batch.clean[:, RIM_PX:-RIM_PX, RIM_PX:-RIM_PX] - 128) / 128
            reconstruction = tf.reduce_mean(tf.abs(restored - target))
            total = one_class + reconstruction
        variables = self._model.trainable_variables
        self._optimiser.apply(tape.gradient(total, variables), variables)
        missed = tf.reduce_sum(
            batch.defective * tf.cast(output[..., 0] < self._objective.undecided_output, tf.float32)
        )
        return tf.stack([one_class, reconstruction, missed / (tf.reduce_sum(batch.defective) + 1e-3)])

    def train_until(self, step: int, advance: Callable[[], None]) -> None:
        with ThreadPoolExecutor(1) as painter:
            coming = painter.submit(self.batches.make, self.step, self._boldness)
            while self.step < step:
                batch = coming.result()
                self.step += 1
                coming = painter.submit(self.batches.make, self.step, self._boldness)
                *losses, missed = self._learn(batch).numpy().tolist()
                self._history.append(losses)
                # Defects too faint for this surface teach nothing, and plain ones teach no sensitivity.
                self._boldness = float(
                    np.clip(self._boldness * np.exp(0.03 * (missed - _MISSED)), *_BOLDNESS)
                )
                advance()

    def loss_curves(self) -> dict[str, list[float]]:
        spans = np.array_split(np.array(self._history, float), min(_CURVE_POINTS, len(self._history)))
        one_class, reconstruction = np.array([span.mean(axis=0) for span in spans]).T.round(5).tolist()
        return {"one-class": one_class, "reconstruction": reconstruction}

    def _examples(self) -> Floats:
        return np.concatenate(
            [scaled(self.batches.make(step, self._boldness).inputs) for step in range(_EXAMPLE_BATCHES)]
        )

    def channel_weights(self) -> Floats:
        """What each output channel of the scorer adds to the raw score."""
        return np.array([abs(end - start) / 6 for start, end in self._objective.spans], np.float32)

    def probe_score(self) -> float:
        """The raw score that three in four faint marks on the part reach."""
        rng, usual = np.random.default_rng(0), self.batches.usual
        on_part = np.flatnonzero(usual.guides[:, PATCH_CELLS // 2, PATCH_CELLS // 2] == PART)
        middle = PATCH_PX // 2
        crops = [
            crop_around(with_probe(usual.pixels[n], middle, middle, rng), middle, middle)
            for n in rng.choice(on_part if len(on_part) else len(usual.pixels), _PROBES)
        ]
        scores = self._model(scaled(np.stack([np.atleast_3d(crop) for crop in crops])))[0].numpy()
        centre = slice(scores.shape[1] // 2 - 2, scores.shape[1] // 2 + 2)
        peaks = scores[:, centre, centre].max(axis=(1, 2, 3))
        return float(np.quantile(peaks, 0.25)) - self._objective.spans[0][0]

    def export_scorer(self) -> Exported:
        scorer = self._network.scorer(TILE_INPUT_PX, self._objective.spans)
        crops = self._examples()
        mosaics = crops.reshape(-1, 4, 4, *crops.shape[1:]).transpose(0, 1, 3, 2, 4, 5)
        mosaics = mosaics.reshape(len(mosaics), 4 * CROP_PX, 4 * CROP_PX, -1)
        rest = (0, TILE_INPUT_PX - 4 * CROP_PX)
        return export_int8("tile", scorer, list(np.pad(mosaics, ((0, 0), rest, rest, (0, 0)), "reflect")))

    def export_autoencoder(self) -> dict[str, Exported]:
        crops = list(self._examples())
        return {
            name: export_int8(name, self._network.model(CROP_PX, name), crops)
            for name in ("bottleneck", "reconstruction")
        }
