"""Finds the part in a frame, decides which cells are scored, and compares it with the taught outline."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from tilewatch.records import CELL_PX, Array, Floats, Mask, Reason
from tilewatch.vision.background import Silhouette, find_silhouette
from tilewatch.vision.pose import Pose, best_turn, polar_profile
from tilewatch.vision.pyramid import Pyramid
from tilewatch.vision.spec import Backdrop, Box

MARGIN_CELLS = 5
_MARGIN = np.ones((2 * MARGIN_CELLS + 1,) * 2, np.uint8)
_CLEARANCE = np.ones((3, 3), np.uint8)


class Outline(NamedTuple):
    """The taught part, upright and centred, as cell masks of 0 and 255."""

    always: Mask
    """Material on practically every good part."""
    ever: Mask
    """Material on at least a few."""
    body: Mask
    """Inside the usual outer edge."""
    profile: Floats
    radius: Floats


class Doubt(NamedTuple):
    """Why a frame cannot be given a verdict."""

    reason: Reason
    detail: str


@dataclass(frozen=True)
class Placement:
    pose: Pose
    scored: Mask
    """The cells that count, as 0 and 255: the part, a margin around it, and no ignored region."""
    ignored: Mask | None
    silhouette: Silhouette | None = None
    deviation: Mask | None = None
    """Cells with material where good parts have none, or the reverse."""
    open_background: Mask | None = None
    """Cells well clear of the part, where good parts also show the background."""


class Locator:
    def __init__(self, backdrop: Backdrop | None, outline: Outline | None, ignore: tuple[Box, ...]) -> None:
        self._backdrop, self._outline, self._ignore = backdrop, outline, ignore
        if outline:
            # One warp lays all three masks on the frame, as the bits of one image.
            self._bits = outline.always & 1 | outline.ever & 2 | outline.body & 4

    def locate(self, pyramid: Pyramid) -> Placement:
        shape = pyramid.cells.shape
        watched = self._watched(shape)
        ignored = ~watched if self._ignore else None
        if not self._backdrop or not self._outline:
            return Placement(Pose.of_frame(pyramid.level(0).shape), watched, ignored)
        silhouette = find_silhouette(pyramid.cells, self._backdrop)
        turn = 0.0
        if self._backdrop.max_turn_deg:
            profile = polar_profile(silhouette, float(self._outline.radius))
            turn = best_turn(profile, self._outline.profile, self._backdrop.max_turn_deg)
        pose = Pose.of_part(silhouette, turn)
        bits = pose.placed(self._bits, shape)
        always, ever, body = (_where_set(bits, bit) for bit in (1, 2, 4))
        material = silhouette.material
        # The taught body counts too, so that a defect as grey as the background is not taken for background.
        scored = cv2.dilate(cv2.bitwise_or(silhouette.filled, body), _MARGIN) & watched
        deviation = (material & ~ever | always & ~material) & watched
        taken: Mask = material | ever | body & ~silhouette.filled
        open_background = cv2.erode(~taken, _CLEARANCE)
        return Placement(pose, scored, ignored, silhouette, deviation, open_background)

    def _watched(self, shape: tuple[int, ...]) -> Mask:
        watched = np.full(shape, 255, np.uint8)
        for x, y, width, height in self._ignore:
            rows = slice(y // CELL_PX, math.ceil((y + height) / CELL_PX))
            watched[rows, x // CELL_PX : math.ceil((x + width) / CELL_PX)] = 0
        return watched

    def miscount(self, placement: Placement) -> Doubt | None:
        """Why the frame does not show exactly one part, if it does not."""
        found, taught = placement.silhouette, self._backdrop
        if not found or not taught:
            return None
        if found.contrast < taught.min_contrast or found.area < 0.2 * taught.area[0]:
            if not taught.belt_level[0] / 2 - 2 <= found.belt_level <= 2 * taught.belt_level[1] + 2:
                return Doubt(
                    Reason.EXPOSURE,
                    f"No part shows, and the frame's grey level is {found.belt_level:.0f} where the "
                    f"background's was {taught.belt_level[0]:.0f}. Check the lamps, the exposure and the "
                    "lens cap.",
                )
            return Doubt(
                Reason.NO_PART, "No part stands out from the background. Check the trigger's timing."
            )
        if found.next_area > 0.05 * taught.area[0] or found.area > 1.5 * taught.area[1]:
            return Doubt(Reason.MULTIPLE_PARTS, "More than one part is in view. Check the parts' spacing.")
        return None

    def cut_off(self, placement: Placement) -> float:
        """How much more of the frame's edge the part touches than good ones did, relative to its size."""
        found, taught = placement.silhouette, self._backdrop
        if not found or not taught:
            return 0.0
        return max(0.0, found.border_contact - taught.max_border_contact) / math.sqrt(taught.area[0])


def _where_set(bits: Array, bit: int) -> Mask:
    return cv2.threshold(bits & bit, 0, 255, cv2.THRESH_BINARY)[1]
