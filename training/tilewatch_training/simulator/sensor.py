"""The lens and the sensor: blur, noise and 8-bit values."""

import math

import cv2
import numpy as np

from tilewatch.records import Floats, Pixels
from tilewatch_training.simulator import grid

_LENS_BLUR_PX = 0.65
_ELECTRONS_PER_DN = 42
_READ_NOISE_DN = 0.6


def expose(
    canvas: Floats, gain: float, defocus_px: float, tints: list[Floats] | None, rng: np.random.Generator
) -> Pixels:
    """Grey pixels, or RGB ones given a field of tint for each channel."""
    sigma = math.hypot(_LENS_BLUR_PX, defocus_px)
    halo = math.ceil(3 * sigma)
    kernel = cv2.getGaussianKernel(2 * halo + 1, sigma, cv2.CV_32F)
    pixels = np.empty((*canvas.shape, 3) if tints else canvas.shape, np.uint8)
    for strip in grid.strips(canvas.shape):
        rows = strip[0]
        top = max(rows.start - halo, 0)
        blurred = cv2.sepFilter2D(canvas[top : rows.stop + halo], -1, kernel * float(gain), kernel)
        signal = np.asarray(blurred[rows.start - top : rows.stop - top], np.float32)
        if tints:
            pixels[rows] = cv2.merge([_read_out(signal * grid.upsample(t, strip), rng) for t in tints])
        else:
            pixels[rows] = _read_out(signal, rng)
    return pixels


def _read_out(signal: Floats, rng: np.random.Generator) -> Pixels:
    spread = np.abs(signal)
    spread *= 1 / _ELECTRONS_PER_DN
    spread += _READ_NOISE_DN**2
    np.sqrt(spread, out=spread)
    spread *= grid.noise(rng, signal.shape)
    return cv2.add(signal, spread, dtype=cv2.CV_8U)
