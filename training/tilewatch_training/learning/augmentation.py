"""Changes to a good picture that leave it good."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from tilewatch.records import Floats, Pixels
from tilewatch.vision.preprocessing import enhance
from tilewatch_training.recipe import Augmentation


@dataclass(frozen=True)
class _Policy:
    brightness: float
    contrast: float = 0
    saturation: float = 0
    gamma: float = 1
    noise_dn: float = 0
    turns_and_flips: bool = False
    zoom: float = 1


_POLICIES = {
    "texture": _Policy(brightness=0.2, contrast=0.2, turns_and_flips=True, zoom=0.8),
    "object": _Policy(brightness=0.1, contrast=0.1, saturation=0.1, noise_dn=0.02 * 255),
    "directional": _Policy(brightness=0.2, gamma=1.25, noise_dn=2),
}
_NOISE = np.random.default_rng(0).standard_normal(2**20, np.float32)


class Augmenter:
    def __init__(self, settings: Augmentation, lit_all_round: bool = False) -> None:
        """With lamps all round, a turned picture is one that could have been taken: the lamp turns too."""
        self._settings, self._policy = settings, _POLICIES[settings.policy]
        if lit_all_round and settings.policy == "directional":
            self._policy = replace(self._policy, turns_and_flips=True)
        self.turns_and_flips = self._policy.turns_and_flips
        self.moves = bool(
            self._policy.turns_and_flips or settings.rotate_deg or settings.shift or settings.shear_deg
        )

    def move(self, pixels: Pixels, guide: Pixels, rng: np.random.Generator) -> tuple[Pixels, Pixels]:
        """The same change of position for a picture and for a guide of its size, which is padded with 0."""
        if not self.moves:
            return pixels, guide
        settings, size = self._settings, np.array(guide.shape[::-1])
        turn, mirror = rng.uniform(-1, 1) * settings.rotate_deg, 1
        if self._policy.turns_and_flips:
            turn, mirror = turn + 90 * rng.integers(4), rng.choice([-1, 1])
        shear = np.tan(np.radians(rng.uniform(-1, 1) * settings.shear_deg))
        linear = cv2.getRotationMatrix2D((0, 0), turn, 1 / rng.uniform(self._policy.zoom, 1))[:, :2]
        linear = linear @ np.array([[mirror, shear], [0, 1]])
        middle = (size - 1) / 2
        matrix = np.column_stack(
            [linear, middle - linear @ middle + rng.uniform(-1, 1, 2) * settings.shift * size]
        )
        shape = guide.shape[::-1]
        return (
            cv2.warpAffine(pixels, matrix, shape, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT),
            cv2.warpAffine(guide, matrix, shape, flags=cv2.INTER_NEAREST),
        )

    def tone(self, pixels: Pixels, rng: np.random.Generator) -> Floats:
        """Changes of value. The answer is in grey levels."""
        policy = self._policy
        pixels = enhance(pixels, tuple(step for step in self._settings.enhance if rng.random() < 0.25))
        brightness, contrast, saturation, gamma = rng.uniform(-1, 1, 4)
        table = 255 * (np.arange(256) / 255) ** (policy.gamma**gamma) * (1 + policy.brightness * brightness)
        if policy.contrast:
            table += (table - table[int(pixels.mean())]) * policy.contrast * contrast
        toned: Floats = cv2.LUT(pixels, table.astype(np.float32))
        if policy.saturation and toned.ndim == 3:
            toned += (toned - toned.mean(axis=2, keepdims=True)) * np.float32(policy.saturation * saturation)
        start = rng.integers(len(_NOISE) - toned.size)
        toned += _NOISE[start : start + toned.size].reshape(toned.shape) * np.float32(
            policy.noise_dn * rng.random()
        )
        return np.clip(toned, 0, 255, out=toned)
