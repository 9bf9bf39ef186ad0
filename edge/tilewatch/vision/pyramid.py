"""Reduced copies of a frame."""

import cv2

from tilewatch.records import CELL_PX, Pixels

CELL_LEVEL = CELL_PX.bit_length() - 1


def halve(image: Pixels) -> Pixels:
    """Average 2×2 pixels. An odd last row or column is repeated, so nothing is lost or shifted."""
    height, width = image.shape[:2]
    if height % 2 or width % 2:
        image = cv2.copyMakeBorder(image, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
    # OpenCV has a vectorised path for exactly one half: three of these beat one reduction by eight.
    return cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2), interpolation=cv2.INTER_AREA)


def to_grey(image: Pixels) -> Pixels:
    return image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)


class Pyramid:
    """A frame at scales 1, 1/2, 1/4 and so on, each made on first use."""

    def __init__(self, frame: Pixels) -> None:
        self._levels = {0: frame}
        self.cells = to_grey(self.level(CELL_LEVEL))
        """The grey level of each heatmap cell."""

    def level(self, index: int) -> Pixels:
        if index not in self._levels:
            # Two threads may both make a level. They then store the same picture under the same key.
            self._levels[index] = halve(self.level(index - 1))
        return self._levels[index]
