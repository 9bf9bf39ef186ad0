"""Describes a region by the tile autoencoder's bottleneck, and names defects from that description."""

from dataclasses import replace

import numpy as np

from tilewatch.records import Defect, Floats, Pixels
from tilewatch.vision.model_file import Model
from tilewatch.vision.spec import Box
from tilewatch.vision.tiling import CROP_PX, RIM_PX, crop_around

_CODE_PX = 16
_SPAN_PX = CROP_PX - 2 * RIM_PX
_DEFECT_CROPS = 3
"""Along each side of a defect's box. A larger defect is sampled, so naming it takes bounded time."""


class Embedder:
    def __init__(self, model: Model) -> None:
        self._graph = model.graphs["bottleneck"]
        self._types = model.spec.defect_types
        self._classifier = model.arrays["types/classifier"] if self._types else None

    def embed(self, pixels: Pixels, box: Box, most_crops: int = 1_000) -> Floats:
        """The mean and the maximum of each bottleneck channel over a box of a preprocessed frame."""
        x, y, width, height = box
        codes = np.concatenate(
            [
                self._graph.floats(crop_around(pixels, centre_x, centre_y))[rows, columns].reshape(
                    -1, self.depth
                )
                for centre_y, rows in _spans(y, height, most_crops)
                for centre_x, columns in _spans(x, width, most_crops)
            ]
        )
        return np.concatenate([codes.mean(axis=0), codes.max(axis=0)])

    def embed_defect(self, pixels: Pixels, defect: Defect) -> Floats:
        return self.embed(pixels, (defect.x, defect.y, defect.width, defect.height), _DEFECT_CROPS)

    @property
    def depth(self) -> int:
        return self._graph.output.shape[-1]

    def with_types(self, pixels: Pixels, defects: list[Defect]) -> list[Defect]:
        """The same defects, each with its likeliest type if the model was taught any."""
        if self._classifier is None:
            return defects
        weights, bias = self._classifier[:-1], self._classifier[-1]
        return [
            replace(defect, type=self._types[np.argmax(self.embed_defect(pixels, defect) @ weights + bias)])
            for defect in defects
        ]


def _spans(start: int, length: int, most: int) -> list[tuple[int, slice]]:
    """The centres of the crops along one side of a box, and the codes of each that lie in the box."""
    count = min(-(-length // _SPAN_PX), most)
    half_crop = _SPAN_PX // _CODE_PX // 2
    half = min(half_crop, -(-length // (2 * count * _CODE_PX)))
    codes = slice(half_crop - half, half_crop + half)
    return [(start + (2 * n + 1) * length // (2 * count), codes) for n in range(count)]
