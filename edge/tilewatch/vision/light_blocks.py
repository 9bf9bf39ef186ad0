"""Tells a change of the light from one of the part, by whether some of the frame still looks as taught."""

import numpy as np

from tilewatch.records import SATURATED_DN, Floats, Pixels
from tilewatch.vision.light_measures import colour_of, detail_of, grain_of
from tilewatch.vision.tiling import crop_around

LEVEL, SHARPNESS, GRAIN, COLOUR = slice(0, 1), slice(1, 2), slice(2, 4), slice(4, 6)
"""The columns of a block's row."""

_GRID = 10
_SIDE_PX = (24, 64)
_BLACK_DN = 12
_NOISE_DN = 0.8
"""Detail under this is the sensor's own, which no lens blurs and no lamp turns."""
_LEAST_BLOCKS = 5
_LEAST_SHARE = 0.2


def measure_blocks(frame: Pixels) -> Floats:
    """A row for each block of a grid, with NaN for what the block cannot show."""
    height, width = frame.shape[:2]
    side = int(np.clip(min(height, width) // _GRID, *_SIDE_PX))
    middles = (np.arange(_GRID) + 0.5) / _GRID
    crops = np.stack(
        [crop_around(frame, int(x * width), int(y * height), side) for y in middles for x in middles]
    )
    means = crops.reshape(len(crops), side * side, -1).mean(axis=1)
    level = means.mean(axis=1)
    fine, power = detail_of(crops)
    colour = colour_of(means) if frame.ndim == 3 else np.zeros((len(crops), 2))
    rows = np.column_stack([np.log(level + 2), np.log(np.sqrt(power) / (level + 2)), grain_of(fine), colour])
    rows[(level < _BLACK_DN) | (level > SATURATED_DN)] = np.nan
    return rows


def is_local(change: Floats, columns: slice, blocks: Floats, usual: Floats, spreads: Floats) -> bool:
    """Whether a good share of the blocks show no sign of a change that was measured on the whole part.

    Only blocks count that vary too little among good frames to hide a change of that size.
    """
    size = np.linalg.norm(change)
    telling = np.linalg.norm(spreads[:, columns], axis=1) < size / 4
    if columns in (SHARPNESS, GRAIN):
        telling &= np.exp(usual[:, LEVEL] + usual[:, SHARPNESS])[:, 0] > _NOISE_DN
    unchanged = np.linalg.norm((blocks - usual)[telling, columns], axis=1) < size / 2
    return bool(unchanged.sum() >= max(_LEAST_BLOCKS, _LEAST_SHARE * telling.sum()))
