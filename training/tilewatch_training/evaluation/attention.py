"""Where a model looks: heatmaps averaged over a set, which expose a watermark or a fixture."""

import cv2
import numpy as np

from tilewatch.records import Floats, Pixels

_SIDE = 384
_CEILING = 1.5
"""Heat is capped, so that one gross defect does not outweigh a spot that is warm in every frame."""


class MeanHeatmap:
    """Frames of any size are stretched over the first one's shape."""

    def __init__(self) -> None:
        self.peaks: list[tuple[float, float]] = []
        """The hottest point of each frame, as shares of its width and height."""
        self.frame_shape = (0, 0)
        self._sums: Floats | None = None

    def add(self, pixels: Pixels, heatmap: Floats) -> None:
        if self._sums is None:
            self.frame_shape = pixels.shape[0], pixels.shape[1]
            height, width = (max(1, round(side * _SIDE / max(pixels.shape[:2]))) for side in pixels.shape[:2])
            self._sums = np.zeros((2, height, width))
        size = self._sums.shape[:0:-1]
        step = max(1, max(pixels.shape[:2]) // (2 * _SIDE))
        picture = cv2.resize(pixels[::step, ::step], size, interpolation=cv2.INTER_AREA)
        self._sums[0] += picture if picture.ndim == 2 else picture.mean(axis=2)
        self._sums[1] += cv2.resize(np.clip(heatmap, 0, _CEILING), size, interpolation=cv2.INTER_AREA)
        row, column = np.unravel_index(np.argmax(heatmap), heatmap.shape)
        self.peaks.append((float(column + 0.5) / heatmap.shape[1], float(row + 0.5) / heatmap.shape[0]))

    def means(self) -> Floats | None:
        """The mean picture and the mean heat, stacked. None if no frame was scored."""
        return None if self._sums is None else self._sums / len(self.peaks)
