"""Shades the face, the chamfers and the belt into one canvas of grey values, before lens and sensor."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from tilewatch.records import Floats
from tilewatch_training.simulator import grid, marks
from tilewatch_training.simulator.designs import Design
from tilewatch_training.simulator.grid import STEP
from tilewatch_training.simulator.light import Light, shade

_BELT_GRAIN = 0.05
_CELLS_AT_ONCE = 1024


@dataclass(frozen=True)
class Surface:
    """What lies under the camera, as fields on the grid's nodes."""

    design: Design
    light: Light
    part_x: Floats
    part_y: Floats
    roll: Floats
    """See `Shape.roll`."""
    albedo: Floats
    """The part's reflectivity, times the share of the lamp's light that arrives there."""
    belt: Floats
    """The belt's grey value, with the part's shadow."""

    def normals(self, window: grid.Window) -> tuple[Floats, Floats, Floats]:
        """The x and y of the unit normal at each pixel of a window, and the roll there."""
        rows, columns = (slice(side.start // STEP, side.stop // STEP + 1) for side in window)
        along_x, along_y = grid.slopes(self.roll[rows, columns])
        inner = (slice(0, window[0].stop - window[0].start), slice(0, window[1].stop - window[1].start))
        out_x, out_y = grid.upsample(along_x, inner), grid.upsample(along_y, inner)
        roll = grid.upsample(self.roll, window)
        tilt = np.clip(roll, 0, 0.98) / np.maximum(np.hypot(out_x, out_y), 1e-6)
        return out_x * tilt, out_y * tilt, roll


def irradiance(light: Light, x: Floats, y: Floats) -> Floats:
    """Light falls off away from the lamp, and towards the corners of the lens's field."""
    lx, ly = light.towards
    x, y = x - x[0].mean(), y - y[:, 0].mean()
    return np.asarray(1 + (x * lx + y * ly) * 3e-5 - (x * x + y * y) * 1e-8)


def lit_belt(
    design: Design, light: Light, roll: Floats, height_px: float, rng: np.random.Generator
) -> Floats:
    """The belt's grey value: unevenly worn, and shaded by a part of this height."""
    lx, ly = light.towards
    elevation = math.radians(light.elevation_deg)
    reach = height_px / math.tan(elevation) / STEP
    covered = (roll < 1).astype(np.float32)
    shadow = covered
    for share in (0.33, 0.67, 1):
        shift = np.array([[1, 0, -lx * reach * share], [0, 1, -ly * reach * share]])
        shadow = np.maximum(shadow, cv2.warpAffine(covered, shift, roll.shape[::-1]))
    lamp = 0.57 * math.sin(elevation) * (1 - 0.8 * cv2.GaussianBlur(shadow, (0, 0), 1.5))
    return np.asarray(design.belt_grey * (0.6 + lamp) * (1 + 0.025 * grid.clouds(rng, roll.shape, 14)))


def paint(surface: Surface, rng: np.random.Generator) -> Floats:
    """The canvas, in whole cells. `rng` is the physical part's."""
    canvas = _paint_flats(surface, rng)
    _paint_chamfers(canvas, surface, rng)
    return canvas


def _paint_flats(surface: Surface, rng: np.random.Generator) -> Floats:
    """Face and belt. They meet half-way down the chamfer, which is painted over them."""
    finish = surface.design.finish
    column, row = marks.coordinates(finish, surface.part_x, surface.part_y, rng)
    flanks = marks.texture(finish, rng)
    across_x, across_y = grid.slopes(column)
    tilt = finish.slope / np.maximum(np.sqrt(across_x * across_x + across_y * across_y), 1e-6)
    near_flank = shade(surface.light, across_x * tilt, across_y * tilt)
    far_flank = shade(surface.light, -across_x * tilt, -across_y * tilt)
    on_part = surface.roll < 0.5
    mean = np.where(on_part, surface.albedo * (near_flank + far_flank) / 2, surface.belt)
    relief = surface.albedo * (near_flank - far_flank) / 2 * on_part
    # Grooves that run towards the lamp still show faintly, because some are duller than others.
    dullness, dulled = marks.texture(finish, rng), 0.018 * mean * on_part
    grain = mean * np.where(on_part, np.float32(finish.grain), np.float32(_BELT_GRAIN))

    canvas = np.empty([(side - 1) * STEP for side in mean.shape], np.float32)
    for strip in grid.strips(canvas.shape):
        at = grid.upsample(column, strip), grid.upsample(row, strip)
        pixels = canvas[strip]
        pixels[:] = grid.upsample(mean, strip)
        for texture, contrast in ((flanks, relief), (dullness, dulled)):
            grooves = cv2.remap(texture, *at, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
            cv2.accumulateProduct(grooves, grid.upsample(contrast, strip), pixels)
        cv2.accumulateProduct(grid.noise(rng, pixels.shape, 0.7), grid.upsample(grain, strip), pixels)
    return canvas


def _paint_chamfers(canvas: Floats, surface: Surface, rng: np.random.Generator) -> None:
    """Shade pixel by pixel, but only in the cells that a chamfer crosses."""
    roll = surface.roll
    corners = np.stack([roll[:-1, :-1], roll[:-1, 1:], roll[1:, :-1], roll[1:, 1:]])
    all_rows, all_columns = np.nonzero((corners.max(axis=0) > 0) & (corners.min(axis=0) < 1.02))
    ramp = (np.arange(STEP, dtype=np.float32) + 0.5) / STEP
    weights = np.stack([np.outer(a, b).ravel() for a in (1 - ramp, ramp) for b in (1 - ramp, ramp)])
    fields = np.stack([roll, *grid.slopes(roll), surface.albedo])
    cells = canvas.reshape(roll.shape[0] - 1, STEP, roll.shape[1] - 1, STEP)
    # The form cutter leaves fine lines that run along the edge.
    lines = 1 + 0.02 * grid.clouds(rng, (1, 256), 6)[0]

    for start in range(0, len(all_rows), _CELLS_AT_ONCE):
        rows, columns = all_rows[start : start + _CELLS_AT_ONCE], all_columns[start : start + _CELLS_AT_ONCE]
        at_corners = np.stack(
            [fields[:, rows + down, columns + right] for down, right in np.ndindex(2, 2)], -1
        )
        rolled, out_x, out_y, albedo = at_corners @ weights
        radius_px = 1 / np.maximum(np.sqrt(out_x * out_x + out_y * out_y), 1e-3)
        sine = np.clip(rolled, 0, 1)
        metal = shade(surface.light, out_x * radius_px * sine, out_y * radius_px * sine) * albedo
        metal *= lines.take((sine * 255).astype(np.intp))
        grain = grid.noise(rng, (STEP * STEP, _CELLS_AT_ONCE), 0.7).reshape(-1, STEP * STEP)[: len(rows)]
        metal *= 1 + 0.7 * surface.design.finish.grain * grain
        share = np.clip(np.minimum(rolled * 10, (1 - rolled) * radius_px + 0.5), 0, 1)
        flat = cells[rows, :, columns].reshape(metal.shape)
        cells[rows, :, columns] = (flat + share * (metal - flat)).reshape(-1, STEP, STEP)


def scatter_dust(canvas: Floats, surface: Surface, rng: np.random.Generator) -> None:
    """Specks and fibres on the belt, wherever it shows: beside the part and through its holes."""
    height, width = canvas.shape
    contrast = 0.45 if surface.design.belt_grey > 128 else 3.5
    for _ in range(rng.poisson(width * height / 40_000)):
        x, y = rng.uniform(0, width), rng.uniform(0, height)
        if surface.roll[int(y / STEP), int(x / STEP)] < 1:
            continue
        window = grid.window_around(x, y, 32, canvas.shape)
        fibre = rng.random() < 0.15
        steps = rng.normal(0, 4 if fibre else 1.2, (4, 2)) + rng.normal(0, 3 if fibre else 0.3, 2)
        path = steps.cumsum(axis=0) + np.array([x - window[1].start, y - window[0].start])
        speck = np.zeros(canvas[window].shape, np.uint8)
        thickness = 1 if fibre else int(rng.integers(1, 6))
        cv2.polylines(speck, [path.astype(np.int32)], False, 255, thickness, cv2.LINE_AA)
        visible = speck * (grid.upsample(surface.roll, window) > 1) / 255
        canvas[window] *= 1 + visible * (contrast - 1) * rng.uniform(0.3, 1)
