"""Compares the light in a frame with the conditions that the model was taught."""

from dataclasses import dataclass

import numpy as np

from tilewatch.records import Floats, Pixels, Reason
from tilewatch.vision import light_blocks
from tilewatch.vision.light_measures import Measured
from tilewatch.vision.locator import Doubt
from tilewatch.vision.spec import Range, TaughtLight

_ADVICE = {
    "level": (
        Reason.EXPOSURE,
        "is {} than the training frames. Check the lamps, the exposure and the aperture.",
    ),
    "saturation": (Reason.EXPOSURE, "is more saturated than the training frames. Shorten the exposure."),
    "focus": (
        Reason.FOCUS,
        "is less sharp than the training frames. Check the focus, the lens and vibration.",
    ),
    "direction": (
        Reason.LIGHTING,
        "is lit from another direction than the training frames. Check the lamp mounts.",
    ),
    "colour": (
        Reason.LIGHTING,
        "differs in colour from the training frames. Check the lamps, white balance and pixel format.",
    ),
}
_SATURATING_CHANGE = 0.2
"""The least rise in the logarithm of the level that is taken to explain more saturation."""


def direction_deviation(signature: Floats, taught: Floats, tolerance: Floats) -> Floats:
    """How far a signature is from each taught one, in tolerances.

    A lamp that moves changes opposite sides of the part together, and a defect changes one. So a change
    on one side alone counts half.
    """
    squares = np.sort(np.square(np.nan_to_num((signature - taught) / tolerance)))
    # A highlight that shifts changes only a few of the values.
    sides = np.sqrt(squares[..., -max(1, squares.shape[-1] // 3) :].mean(axis=-1))
    opposite = np.roll(sides, sides.shape[-1] // 2, axis=-1)
    deviation: Floats = np.maximum(np.minimum(sides, opposite), sides / 2).max(axis=-1)
    return deviation


def _place_in(value: float, limits: Range) -> float:
    """0 in the middle of the range and ±1 at its ends."""
    low, high = limits
    return (2 * value - low - high) / (high - low)


@dataclass(frozen=True)
class LightCheck:
    """A frame's light beside the nearest taught condition."""

    measured: Measured
    taught: TaughtLight
    deviations: dict[str, float]

    @property
    def outside(self) -> list[str]:
        return [name for name, value in self.deviations.items() if not abs(value) <= 1]

    @property
    def doubt(self) -> Doubt | None:
        if not self.outside:
            return None
        # A lamp that moves also changes the level and the grain, so the largest change names the cause.
        reason, advice = _ADVICE[max(self.outside, key=lambda name: abs(self.deviations[name]))]
        return Doubt(
            reason, "The part " + advice.format("darker" if self.deviations["level"] < 0 else "brighter")
        )

    def is_the_parts_doing(self, frame: Pixels) -> bool:
        """Whether much of the frame shows the lamps and the lens to be right, despite every deviation."""
        measured, taught = self.measured, self.taught
        brightening = measured.level - float(np.mean(taught.level))
        changes: dict[str, tuple[Floats | float, slice]] = {
            "level": (brightening, light_blocks.LEVEL),
            "saturation": (max(brightening, _SATURATING_CHANGE), light_blocks.LEVEL),
            "focus": (measured.sharpness - float(np.mean(taught.sharpness)), light_blocks.SHARPNESS),
        }
        # Swapping red and blue leaves every grey block as it was.
        if taught.colour and _colour_deviation(measured.colour[::-1], taught) > 1:
            changes["colour"] = measured.colour - np.mean(taught.colour, axis=1), light_blocks.COLOUR
        if len(taught.signature) == 1:
            changes["direction"] = measured.signature - taught.signature, light_blocks.GRAIN
        if not taught.blocks or not changes.keys() >= set(self.outside):
            return False
        blocks = light_blocks.measure_blocks(frame), np.array(taught.blocks), np.array(taught.block_spreads)
        return all(
            light_blocks.is_local(np.ravel(changes[n][0]), changes[n][1], *blocks) for n in self.outside
        )


class LightingGuard:
    def __init__(self, lights: tuple[TaughtLight, ...]) -> None:
        self._lights = lights
        self._signatures = np.array([light.signature for light in lights], np.float32)
        self._tolerances = np.array([light.signature_tolerance for light in lights], np.float32)

    def check(self, measured: Measured) -> LightCheck:
        directions = direction_deviation(measured.signature, self._signatures, self._tolerances)
        checks = [
            LightCheck(measured, light, _deviations(measured, light, float(direction)))
            for light, direction in zip(self._lights, directions, strict=True)
        ]
        return min(checks, key=lambda check: max(map(abs, check.deviations.values())))


def _colour_deviation(colour: Floats, light: TaughtLight) -> float:
    return max(map(abs, map(_place_in, colour.tolist(), light.colour)))


def _deviations(measured: Measured, light: TaughtLight, direction: float) -> dict[str, float]:
    deviations = {
        "level": _place_in(measured.level, light.level),
        "saturation": max(0.0, _place_in(measured.saturation, light.saturation)),
        "focus": min(0.0, _place_in(measured.sharpness, light.sharpness)),
        "direction": 0.0 if measured.misshapen else direction,
    }
    if light.colour:
        deviations["colour"] = _colour_deviation(measured.colour, light)
    return deviations
