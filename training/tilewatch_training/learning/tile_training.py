"""Trains the tile network, and exports its graphs."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tilewatch.records import Floats
from tilewatch.vision.tiling import CROP_PX, RIM_PX, TILE_INPUT_PX
from tilewatch_training.learning.batches import Batch, Batches
from tilewatch_training.learning.losses import OBJECTIVES
from tilewatch_training.learning.quantise import Exported, export_int8, scaled
from tilewatch_training.learning.tile_network import TileNetwork
from tilewatch_training.recipe import Recipe

_RATE = 4e-3
_CURVE_POINTS = 100
_EXAMPLE_BATCHES = 12


class TileTrainer:
    def __init__(self, batches: Batches, channels: int, recipe: Recipe) -> None:
        keras.utils.set_random_seed(recipe.seed)
        self.batches = batches
        self.step = 0
        self._objective = OBJECTIVES[recipe.loss]
        self._network = TileNetwork(channels)
        self._model = self._network.model(CROP_PX, "score", "reconstruction")
        warm_up = recipe.steps // 30
        schedule = keras.optimizers.schedules.CosineDecay(
            0.0, recipe.steps - warm_up, alpha=0.01, warmup_target=_RATE, warmup_steps=warm_up
        )
        self._optimiser = keras.optimizers.Adam(schedule, beta_2=0.99, global_clipnorm=2.0)
        self._optimiser.build(self._model.trainable_variables)
        self._learn = tf.function(self._learn_from, autograph=False)
        self._history: list[Floats] = []

    def _learn_from(self, batch: Batch) -> Any:
        with tf.GradientTape() as tape:
            output, restored = self._model((batch.inputs - 128) / 128)
            one_class = self._objective.loss(output[..., 0], batch.defective, batch.good)
            target = (batch.clean[:, RIM_PX:-RIM_PX, RIM_PX:-RIM_PX] - 128) / 128
            reconstruction = tf.reduce_mean(tf.abs(restored - target))
            total = one_class + reconstruction
        variables = self._model.trainable_variables
        self._optimiser.apply(tape.gradient(total, variables), variables)
        return tf.stack([one_class, reconstruction])

    def train_until(self, step: int, advance: Callable[[], None]) -> None:
        with ThreadPoolExecutor(1) as painter:
            coming = painter.submit(self.batches.make, self.step)
            while self.step < step:
                batch = coming.result()
                self.step += 1
                coming = painter.submit(self.batches.make, self.step)
                self._history.append(self._learn(batch).numpy())
                advance()

    def loss_curves(self) -> dict[str, list[float]]:
        spans = np.array_split(np.array(self._history, float), min(_CURVE_POINTS, len(self._history)))
        one_class, reconstruction = np.array([span.mean(axis=0) for span in spans]).T.round(5).tolist()
        return {"one-class": one_class, "reconstruction": reconstruction}

    def _examples(self) -> Floats:
        return np.concatenate([scaled(self.batches.make(step).inputs) for step in range(_EXAMPLE_BATCHES)])

    def export_scorer(self) -> Exported:
        network = self._network.model(TILE_INPUT_PX, "score")
        scorer = keras.Model(network.input, keras.layers.Lambda(self._objective.raw_score)(network.output))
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
