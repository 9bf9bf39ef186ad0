"""Focus, level and saturation of a frame, for someone at the lens before there is any model."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from tilewatch.records import SATURATED_DN, Pixels

_DARK_DN = 15
_SATURATION_LIMIT = 0.02
_SOFT_SHARE = 0.7


def saturated_share(pixels: Pixels) -> float:
    """The share of 8-bit values at or next to full scale."""
    return float(np.count_nonzero(pixels >= SATURATED_DN) / pixels.size)


@dataclass(frozen=True)
class Quality:
    focus: float
    """Contrast of detail a few pixels wide, in % of the level. Compare it only under the same light."""
    level: float
    saturated: float

    @classmethod
    def of(cls, pixels: Pixels) -> Self:
        grey = pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
        # The finer blur takes out sensor noise, which defocus does not touch.
        fine = cv2.GaussianBlur(grey.astype(np.float32), (0, 0), 1)
        detail = cv2.norm(fine, cv2.GaussianBlur(fine, (0, 0), 1.5), cv2.NORM_L1) / grey.size
        level = cv2.mean(grey)[0]
        return cls(100 * detail / max(level, 1), level, saturated_share(pixels))

    def describe(self, best_focus: float) -> str:
        """One line, with advice. `best_focus` is the highest seen under this light, this frame included."""
        share = self.focus / best_focus if best_focus else 1
        line = f"focus {self.focus:.2f} ({share:.0%} of the best), "
        line += f"level {self.level:.0f}, saturated {self.saturated:.2%}"
        if self.level < _DARK_DN:
            return f"{line}. DARK: check the lamp and the exposure"
        if self.saturated > _SATURATION_LIMIT:
            return f"{line}. SATURATED: shorten the exposure, or capture a lower level too"
        if share < _SOFT_SHARE:
            return f"{line}. SOFT: check the focus, and that the part is in view"
        return line
