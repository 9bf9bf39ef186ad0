"""The capture matrix: every lighting condition that a model must have seen."""

import itertools
from dataclasses import dataclass, replace
from typing import Self

from tilewatch.errors import ConfigError

MAX_CONDITIONS = 1000
_WIDEST_AZIMUTH_GAP_DEG = 90


@dataclass(frozen=True)
class Matrix:
    elevations: tuple[float, ...] = (30, 45, 60)
    azimuths: tuple[float, ...] = (0, 90, 180, 270)
    levels: tuple[float, ...] = (0.7, 1.0)
    good: int = 40
    defective: int = 20
    """Parts of each kind. The same ones are shown under every condition."""

    def __post_init__(self) -> None:
        if not all(0 < elevation <= 90 for elevation in self.elevations):
            raise ConfigError("An elevation is measured up from the belt. Give angles over 0 and up to 90.")
        if not all(0 <= azimuth < 360 for azimuth in self.azimuths):
            raise ConfigError("Give azimuths from 0 to under 360.")
        if not all(0 < level < 1e9 for level in self.levels):
            raise ConfigError("Give lamp levels over 0, such as 0.7,1.")
        if not 0 < len(self.elevations) * len(self.azimuths) * len(self.levels) <= MAX_CONDITIONS:
            raise ConfigError(
                f"A matrix has 1 to {MAX_CONDITIONS} conditions. Give fewer values on its axes."
            )

    @property
    def conditions(self) -> list[tuple[float, float, float]]:
        """Elevation, azimuth and level, in the order that moves the brackets least."""
        return list(itertools.product(self.elevations, self.azimuths, self.levels))

    @property
    def frames(self) -> int:
        return len(self.conditions) * (self.good + self.defective)

    def on_short_budget(self, highlights_saturate: bool) -> Self:
        """Augmentation can stand in for a level, but not for an angle, nor for what saturation erased."""
        return self if highlights_saturate else replace(self, levels=(max(self.levels),))

    def spans_elevation(self, centre: float, tolerance: float) -> bool:
        return min(self.elevations) <= centre - tolerance and centre + tolerance <= max(self.elevations)

    def spans_azimuth(self, centre: float, tolerance: float) -> bool:
        """Whether the whole range lies between captured azimuths that are at most 90° apart."""
        around = sorted(self.azimuths)
        for start, end in itertools.pairwise([*around, around[0] + 360]):
            from_middle = abs((centre - (start + end) / 2 + 180) % 360 - 180)
            if end - start > _WIDEST_AZIMUTH_GAP_DEG and from_middle < (end - start) / 2 + tolerance:
                return False
        return True


def condition_folder(elevation: float, azimuth: float, level: float) -> str:
    return f"e{elevation:g}_a{azimuth:g}_l{level:g}"
