"""Finds marks of a few pixels: the int8 autoencoder sees every tile of the part at full resolution."""

from functools import partial

import cv2
import numpy as np

from tilewatch.vision.detectors.base import Detector, Subject, Work
from tilewatch.vision.model_file import Model
from tilewatch.vision.scoring import Evidence
from tilewatch.vision.tiling import Tile, tile_input, tiles_of


class TileDetector(Detector):
    name = "tile"
    needs_taught_light = False

    def __init__(self, model: Model) -> None:
        self._graph = model.graphs["tile"]
        self.graphs = (self._graph,)
        weights = model.arrays["tile/channel_weights"] * self._graph.output.scale
        self._to_raw = np.append(weights, -weights.sum() * self._graph.output.zero_point)[None]

    @classmethod
    def is_in(cls, model: Model) -> bool:
        return True

    def plan(self, subject: Subject) -> Work:
        scored = subject.placement.scored
        # A tile that was somehow left out gives no finite score, so it can never read as clean.
        raw = np.full(scored.shape, np.inf, np.float32)

        def score(tile: Tile) -> None:
            if scored[tile.cells].any():
                steps = self._graph(tile_input(subject.pixels, tile))[tile.answer]
                raw[tile.cells] = cv2.transform(steps.astype(np.float32), self._to_raw)
            else:
                raw[tile.cells] = 0

        jobs = [partial(score, tile) for tile in tiles_of(*subject.pixels.shape[:2])]
        return Work(jobs, lambda: Evidence.of(raw, scored))
