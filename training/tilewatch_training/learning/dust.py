"""Collects the dust that the good frames really show on the background, and lays it against the part's edge.

Dust that touches the edge is too rare to learn from, and yet it would set the threshold. Made-up dust would
teach the network to pass any burr that looks like it, even on a line that has no dust at all.
"""

import cv2
import numpy as np

from tilewatch.records import CELL_PX, Floats, Mask
from tilewatch.vision.pyramid import to_grey
from tilewatch_training.learning.patches import BACKGROUND, PATCH_PX, Patches

_SIDE_PX = 33
_SEARCHED_PATCHES, _MOST_SPECKS = 3000, 400
_LEAST_CONTRAST_DN = 10
_SURROUNDINGS_PX = 21
_SMALL = np.ones((3, 3), np.uint8)


def collect_dust(patches: Patches, rng: np.random.Generator) -> list[Floats]:
    """Each speck as a square of the factors by which it changes the background."""
    specks: list[Floats] = []
    for number in rng.permutation(len(patches.guides))[:_SEARCHED_PATCHES]:
        clear = cv2.erode((patches.guides[number] == BACKGROUND).view(np.uint8), _SMALL, borderValue=0)
        if len(specks) == _MOST_SPECKS or not clear.any():
            continue
        pixels = patches.pixels[number]
        smooth = cv2.medianBlur(pixels, _SURROUNDINGS_PX)
        contrast = cv2.absdiff(cv2.blur(to_grey(pixels), (3, 3)), to_grey(smooth))
        searched = cv2.resize(clear, (PATCH_PX, PATCH_PX), interpolation=cv2.INTER_NEAREST)
        _, strongest, _, centre = cv2.minMaxLoc(contrast, searched)
        if strongest >= _LEAST_CONTRAST_DN:
            _, islands = cv2.connectedComponents((contrast > strongest / 3).view(np.uint8))
            own = cv2.dilate((islands == islands[centre[::-1]]).view(np.uint8), _SMALL)
            # What runs on into the part is its shadow or its edge.
            if not cv2.hasNonZero(cv2.subtract(own, cv2.dilate(searched, _SMALL, iterations=CELL_PX))):
                factors = cv2.copyTo((pixels + np.float32(1)) / (smooth + np.float32(1)) - 1, own)
                specks.append(1 + cv2.getRectSubPix(factors, (_SIDE_PX, _SIDE_PX), centre))
    return specks


def add_dust(crop: Floats, on_background: Mask, specks: list[Floats], rng: np.random.Generator) -> None:
    """Lay a few specks on the background beside the edge, in place. None lies on the part."""
    if not specks or not on_background.any():
        return
    reach = CELL_PX * (1 if rng.random() < 0.6 else 3)
    beside = np.argwhere(on_background > cv2.erode(on_background, np.ones((reach, reach), np.uint8)))
    half = _SIDE_PX // 2
    factors = np.ones((crop.shape[0] + 2 * half, crop.shape[1] + 2 * half, *crop.shape[2:]), np.float32)
    for _ in range(rng.integers(4) if len(beside) else 0):
        y, x = beside[rng.integers(len(beside))]
        speck = np.rot90(specks[rng.integers(len(specks))], int(rng.integers(4)))
        factors[y : y + _SIDE_PX, x : x + _SIDE_PX] = speck[:: rng.choice([-1, 1])]
    cv2.copyTo(np.minimum(crop * factors[half:-half, half:-half], 255), on_background, crop)
