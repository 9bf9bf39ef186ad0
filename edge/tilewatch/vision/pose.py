"""Where the part lies and how it is turned, and pictures of it with both undone."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from tilewatch.records import CELL_PX, Floats, Pixels
from tilewatch.vision.background import Silhouette
from tilewatch.vision.pyramid import Pyramid
from tilewatch.vision.spec import View

ANGLES = 360
RINGS = 48


@dataclass(frozen=True)
class Pose:
    centre_xy: tuple[float, float]
    """In frame pixels, from the frame's corner."""
    turn_deg: float = 0.0

    @classmethod
    def of_frame(cls, shape: tuple[int, ...]) -> "Pose":
        return cls((shape[1] / 2, shape[0] / 2))

    @classmethod
    def of_part(cls, silhouette: Silhouette, turn_deg: float) -> "Pose":
        x, y = silhouette.centre_xy
        return cls(((x + 0.5) * CELL_PX, (y + 0.5) * CELL_PX), turn_deg)

    def matrix(self, upright_shape: tuple[int, ...], upright_px: float, frame_px: float) -> Floats:
        """The affine map from an upright picture, centred on the part, to a copy of the frame.

        `upright_px` and `frame_px` give how many frame pixels one pixel of each covers.
        """
        cos, sin = math.cos(math.radians(self.turn_deg)), math.sin(math.radians(self.turn_deg))
        linear = np.array([[cos, -sin], [sin, cos]]) * (upright_px / frame_px)
        middle = (np.array([upright_shape[1], upright_shape[0]]) - 1) / 2
        return np.column_stack([linear, np.array(self.centre_xy) / frame_px - 0.5 - linear @ middle])

    def upright(self, cells: Pixels, shape: tuple[int, ...]) -> Pixels:
        """A cell mask of the frame, moved to the middle of `shape` and turned upright."""
        matrix = self.matrix(shape, CELL_PX, CELL_PX)
        return cv2.warpAffine(cells, matrix, (shape[1], shape[0]), flags=cv2.WARP_INVERSE_MAP)

    def placed(self, upright: Pixels, shape: tuple[int, ...]) -> Pixels:
        """The reverse of `upright`: a cell mask of the taught part, laid where this part lies."""
        matrix = self.matrix(upright.shape, CELL_PX, CELL_PX)
        return cv2.warpAffine(upright, matrix, (shape[1], shape[0]), flags=cv2.INTER_NEAREST)


def polar_profile(silhouette: Silhouette, radius: float) -> Floats:
    """The part unrolled around its centre, as (ANGLES, RINGS). Turning the part rolls the rows."""
    flags = cv2.INTER_LINEAR | cv2.WARP_FILL_OUTLIERS
    unrolled = cv2.warpPolar(silhouette.material, (RINGS, ANGLES), silhouette.centre_xy, radius, flags)
    return unrolled.astype(np.float32) * np.sqrt(np.arange(RINGS, dtype=np.float32)) / 255


def best_turn(profile: Floats, taught: Floats, max_turn_deg: float) -> float:
    """The turn, within the limit, that best lays the taught profile on this one."""
    cross = (np.fft.rfft(profile, axis=0) * np.fft.rfft(taught, axis=0).conj()).sum(axis=1)
    steps = 8 * ANGLES
    turns = np.fft.fftfreq(steps, 1 / 360)
    allowed = np.abs(turns) <= max_turn_deg
    return float(turns[allowed][np.argmax(np.fft.irfft(cross, steps)[allowed])])


def take_view(pyramid: Pyramid, pose: Pose, view: View) -> Pixels:
    """The upright, reduced picture of the part."""
    level = max(0, math.floor(math.log2(view.frame_px_per_px)))
    source, source_px = pyramid.level(level), 2**level
    # Bilinear sampling alone would alias, so blur by what the remaining reduction calls for.
    remaining = view.frame_px_per_px / source_px
    if remaining > 1.2:
        source = cv2.GaussianBlur(source, (3, 3), 0.4 * remaining)
    return cv2.warpAffine(
        source,
        pose.matrix((view.height, view.width), view.frame_px_per_px, source_px),
        (view.width, view.height),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
