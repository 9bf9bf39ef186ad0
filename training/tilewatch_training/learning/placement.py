"""Learns whether there is a plain background, how the part stands out from it, and its outline."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from tilewatch.records import Floats, Mask, Pixels
from tilewatch.vision.background import Silhouette, border_of, find_silhouette, largest_object, otsu_levels
from tilewatch.vision.locator import Locator, Outline
from tilewatch.vision.pose import Pose, best_turn, polar_profile
from tilewatch.vision.pyramid import Pyramid
from tilewatch.vision.spec import Backdrop

CUTS = (0.5, 0.35, 0.2)
TURNS_DEG = (0.0, 15.0, 180.0)
MIN_CONTRAST = 12
MIN_CELLS = 24
MIN_PART_SHARE = 0.04
ROOM_CELLS = 12
"""How far beyond the taught part the outline's maps reach."""


@dataclass(frozen=True)
class _Fit:
    backdrop: Backdrop
    silhouettes: list[Silhouette]
    poses: list[Pose]
    profile: Floats
    radius: float
    disagreement: float
    """The mean number of cells in which an upright silhouette differs from the usual one."""


def learn_placement(frames: Sequence[Pixels], insist: bool = False) -> tuple[Backdrop, Outline] | None:
    """From cell images of good frames. None unless they show one object on a plain ground, or we `insist`."""
    if min(min(cells.shape) for cells in frames) < MIN_CELLS:
        return None
    bright = bool(
        np.mean([np.mean(border_of(cells) < np.mean(otsu_levels(cells))) for cells in frames]) > 0.5
    )
    fits = []
    for cut in CUTS:
        backdrop = Backdrop(part_is_bright=bright, cut=cut)
        silhouettes = [find_silhouette(cells, backdrop) for cells in frames]
        plain = np.mean(
            [_on_plain_background(cells, s) for cells, s in zip(frames, silhouettes, strict=True)]
        )
        areas = np.array([s.area for s in silhouettes])
        steady = np.mean(np.abs(areas - np.median(areas)) < 0.3 * np.median(areas))
        if min(plain, steady) >= 0.9 or (insist and areas.min() > 0):
            fits += [_align(backdrop, silhouettes, turn) for turn in TURNS_DEG]
    if not fits:
        return None
    # Freedom to turn must earn its place: without it, a part that lies the wrong way round is a defect.
    best = min(fits, key=lambda f: (f.disagreement + 1) * 1.3 ** TURNS_DEG.index(f.backdrop.max_turn_deg))
    return _limits(best), _outline(best, frames)


def allowing(backdrop: Backdrop, outline: Outline, frames: Iterable[Pyramid]) -> Outline:
    """The outline, widened to pass these frames' parts. Nothing else is learned from them."""
    locator, always, ever = Locator(backdrop, outline, ()), outline.always, outline.ever
    for pyramid in frames:
        placement = locator.locate(pyramid)
        if placement.silhouette and not locator.miscount(placement) and not locator.cut_off(placement):
            material = np.where(
                placement.pose.upright(placement.silhouette.material, ever.shape) > 127, 255, 0
            ).astype(np.uint8)
            always, ever = always & material, ever | material
    return outline._replace(always=always, ever=ever)


def _on_plain_background(cells: Pixels, silhouette: Silhouette) -> bool:
    background = cells[cv2.dilate(silhouette.filled, np.ones((5, 5), np.uint8)) == 0]
    if background.size < 0.02 * cells.size or silhouette.contrast < MIN_CONTRAST:
        return False
    low, high = np.percentile(background, [5, 95])
    return bool(
        high - low < 0.5 * silhouette.contrast
        and silhouette.area > MIN_PART_SHARE * cells.size
        and silhouette.next_area < 0.02 * silhouette.area
    )


def _reach(silhouette: Silhouette) -> float:
    rows, columns = np.nonzero(cv2.morphologyEx(silhouette.filled, cv2.MORPH_GRADIENT, np.ones((3, 3))))
    return float(np.hypot(columns - silhouette.centre_xy[0], rows - silhouette.centre_xy[1]).max(initial=1))


def _canvas(radius: float) -> tuple[int, int]:
    side = 2 * (math.ceil(radius) + ROOM_CELLS) + 1
    return side, side


def _align(backdrop: Backdrop, silhouettes: list[Silhouette], max_turn_deg: float) -> _Fit:
    radius = 1.05 * float(np.median([_reach(s) for s in silhouettes[:15]]))
    profiles = [polar_profile(s, radius) for s in silhouettes]
    taught = profiles[0]
    for _ in range(2):
        turns = np.array([best_turn(profile, taught, max_turn_deg) for profile in profiles])
        turns -= np.median(turns) if max_turn_deg < 180 else turns[0] - _lying_angle(silhouettes[0])
        taught = np.mean([_rolled(p, turn) for p, turn in zip(profiles, turns, strict=True)], axis=0)
    poses = [
        Pose.of_part(s, best_turn(p, taught, max_turn_deg))
        for s, p in zip(silhouettes, profiles, strict=True)
    ]
    share = _share([s.material for s in silhouettes], poses, _canvas(radius))
    backdrop = backdrop.model_copy(update={"max_turn_deg": max_turn_deg})
    return _Fit(backdrop, silhouettes, poses, taught, radius, float(np.minimum(share, 1 - share).sum()))


def _lying_angle(silhouette: Silhouette) -> float:
    """The direction of the part's long axis. Laid level, a long part fills its view best."""
    moments = cv2.moments(silhouette.filled, binaryImage=True)
    return math.degrees(math.atan2(2 * moments["mu11"], moments["mu20"] - moments["mu02"]) / 2)


def _rolled(profile: Floats, turn_deg: float) -> Floats:
    spectrum = np.fft.rfft(profile, axis=0)
    phase = np.exp(1j * np.radians(turn_deg) * np.arange(len(spectrum)))
    return np.fft.irfft(spectrum * phase[:, None], axis=0).astype(np.float32)


def _share(masks: Sequence[Mask], poses: Sequence[Pose], shape: tuple[int, int]) -> Floats:
    """For each upright cell, the share of the frames in which it is set."""
    total = np.zeros(shape, np.float32)
    for mask, pose in zip(masks, poses, strict=True):
        cv2.accumulate(pose.upright(mask, shape), total)
    return total / (255 * len(masks))


def _limits(fit: _Fit) -> Backdrop:
    def spread(name: str) -> tuple[float, float]:
        low, high = np.percentile([getattr(s, name) for s in fit.silhouettes], [2, 98])
        return float(low), float(high)

    return fit.backdrop.model_copy(
        update={
            "min_contrast": spread("contrast")[0] / 4,
            "belt_level": spread("belt_level"),
            "area": spread("area"),
            "max_border_contact": 1.5 * max(s.border_contact for s in fit.silhouettes),
        }
    )


def _with_edges(cells: Pixels, silhouette: Silhouette) -> Mask:
    """The Otsu mask or Canny edges, closed and filled. It also holds what is as grey as the background."""
    median = max(float(np.median(cells)), 40)
    edges = cv2.Canny(cells, 0.67 * median, 1.33 * median)
    closed = cv2.morphologyEx(silhouette.filled | edges, cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8))
    return largest_object(closed)[0]


def _outline(fit: _Fit, frames: Sequence[Pixels]) -> Outline:
    canvas = _canvas(math.hypot(*frames[0].shape))
    material = _share([s.material for s in fit.silhouettes], fit.poses, canvas)
    bodies = [_with_edges(cells, s) for cells, s in zip(frames, fit.silhouettes, strict=True)]
    body = (_share(bodies, fit.poses, canvas) >= 0.5) | (material >= 0.1)
    rows, columns = (np.abs(index - canvas[0] // 2).max() + ROOM_CELLS for index in np.nonzero(body))
    middle = canvas[0] // 2
    crop = np.s_[middle - rows : middle + rows + 1, middle - columns : middle + columns + 1]
    always, ever = material[crop] >= 0.98, material[crop] > 0.02
    return Outline(
        always=always.astype(np.uint8) * 255,
        ever=ever.astype(np.uint8) * 255,
        body=body[crop].astype(np.uint8) * 255,
        profile=fit.profile,
        radius=np.array(fit.radius),
    )
