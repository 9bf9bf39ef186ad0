"""Compares the light in a frame with the conditions that the model was taught."""

import numpy as np

from tilewatch.records import Floats, Reason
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
        "is lit from another direction than the training frames. Check the brackets.",
    ),
}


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


class LightingGuard:
    def __init__(self, lights: tuple[TaughtLight, ...]) -> None:
        self._lights = lights
        self._signatures = np.array([light.signature for light in lights], np.float32)
        self._tolerances = np.array([light.signature_tolerance for light in lights], np.float32)

    def check(self, measured: Measured) -> tuple[dict[str, float], Doubt | None]:
        """The deviations from the nearest taught condition, and the doubt if any of them is past ±1."""
        directions = direction_deviation(measured.signature, self._signatures, self._tolerances)
        candidates = [
            {
                "level": _place_in(measured.level, light.level),
                "saturation": max(0.0, _place_in(measured.saturation, light.saturation)),
                "focus": min(0.0, _place_in(measured.sharpness, light.sharpness)),
                "direction": 0.0 if measured.misshapen else float(direction),
            }
            for light, direction in zip(self._lights, directions, strict=True)
        ]
        nearest = min(candidates, key=lambda deviations: max(map(abs, deviations.values())))
        rounded = {name: round(value, 3) for name, value in nearest.items()}
        outside = [name for name, value in nearest.items() if not abs(value) <= 1]
        if not outside:
            return rounded, None
        # A lamp that moves also changes the level and the grain, so the largest change names the cause.
        reason, advice = _ADVICE[max(outside, key=lambda name: abs(nearest[name]))]
        return rounded, Doubt(
            reason, "The part " + advice.format("darker" if nearest["level"] < 0 else "brighter")
        )
