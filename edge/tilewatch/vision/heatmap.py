"""Pictures of a result, for people."""

import cv2
import numpy as np

from tilewatch.records import CELL_PX, Floats, FrameResult, Pixels

SIGMA_PX = 4.0
"""About the size of the smallest defects. A wider kernel would smear a 3 px scratch."""
_BOX_COLOUR = (0, 220, 255)
_SCORES = (0.6, 0.85, 1.0, 2.0)
_RGBA = ((255, 255, 255, 255), (230, 220, 120, 0), (0, 0, 0, 40), (0, 70, 130, 150))


def upsample(heatmap: Floats, shape: tuple[int, ...]) -> Floats:
    """One score per frame pixel: a Gaussian centred on each cell's receptive field, weighted by its score."""
    rows, columns = heatmap.shape
    blocks = cv2.resize(heatmap, (columns * CELL_PX, rows * CELL_PX), interpolation=cv2.INTER_NEAREST)
    return cv2.GaussianBlur(blocks, (0, 0), SIGMA_PX)[: shape[0], : shape[1]]


def colourise(heatmap: Floats) -> Pixels:
    """RGBA: clear where calm, yellow near the threshold, red past it."""
    table = np.stack([np.interp(np.arange(256) / 128, _SCORES, channel) for channel in _RGBA], axis=-1)
    steps: Pixels = cv2.convertScaleAbs(heatmap, alpha=128)
    return np.take(table.astype(np.uint8), steps, axis=0)


def overlay(pixels: Pixels, result: FrameResult, max_side: int | None = None) -> Pixels:
    """8-bit pixels as an RGB picture with the heatmap and the boxes, reduced to `max_side` if it is given."""
    zoom = min(1.0, (max_side or np.inf) / max(pixels.shape[:2]))
    size = max(1, round(pixels.shape[1] * zoom)), max(1, round(pixels.shape[0] * zoom))
    picture = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
    if picture.ndim == 2:
        picture = cv2.cvtColor(picture, cv2.COLOR_GRAY2RGB)
    if result.heatmap is not None:
        colours = colourise(_resized_heat(result.heatmap, pixels.shape, size))
        alpha = colours[..., 3].astype(np.float32) / 255
        picture = cv2.blendLinear(picture, cv2.cvtColor(colours, cv2.COLOR_RGBA2RGB), 1 - alpha, alpha)
    line = max(1, max(size) // 700)
    for defect in result.defects:
        left, top = (round(n * zoom) - 4 * line for n in (defect.x, defect.y))
        right, bottom = (
            round(n * zoom) + 4 * line for n in (defect.x + defect.width, defect.y + defect.height)
        )
        cv2.rectangle(picture, (left, top), (right, bottom), _BOX_COLOUR, line)
    return picture


def _resized_heat(heatmap: Floats, frame_shape: tuple[int, ...], size: tuple[int, int]) -> Floats:
    if size[0] == frame_shape[1]:
        return upsample(heatmap, frame_shape)
    # In a reduced picture, a single hot cell must not fall between two pixels.
    reach = 2 * (heatmap.shape[1] // size[0]) + 1
    return cv2.resize(cv2.dilate(heatmap, np.ones((reach, reach), np.uint8)), size)
