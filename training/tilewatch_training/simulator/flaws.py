"""Scratches, dents and burrs: small changes of height, shaded by the same light as the rest of the part."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from tilewatch.errors import ConfigError
from tilewatch.records import Floats, Mask
from tilewatch_training.simulator import grid
from tilewatch_training.simulator.light import glint, shade
from tilewatch_training.simulator.shapes import HOLE_CHAMFER_PX, UM_PER_PX, Pose, Shape
from tilewatch_training.simulator.surface import Surface

_NOMINAL_UM = {"scratch": (45.0, 10.0), "dent": (100.0, 15.0), "burr": (150.0, 40.0)}
FLAWS = tuple(_NOMINAL_UM)

_SCRATCH_LENGTH_UM = (600, 3000)
_DULLING = {"scratch": 0.3, "dent": 0.15, "burr": 0.2}
"""The share of light lost in the floor of a flaw of nominal depth, where the metal is torn and occluded."""
_LIP_TILT = 0.5
"""A burr that stands out droops by this share of the edge's own tilt."""
_LIP_ROOT_PX = 4
_SUPERSAMPLING = 3
_CANDIDATES = 4000
_LIP_CANDIDATES = 100_000
_APART_PX = 40


class PlacementError(ConfigError):
    """The part has no room for a flaw where it was asked for."""


@dataclass(frozen=True)
class Flaw:
    """One small defect. What is left as None takes its nominal value, or is drawn from the scene's seed."""

    type: str
    strength: float = 1.0
    """Scales the depth, and with it the contrast."""
    x: float | None = None
    y: float | None = None
    """The centre in frame pixels. Give one of the two to put the flaw somewhere on that column or row."""
    angle_deg: float | None = None
    """The long axis, anticlockwise from the frame's x axis."""
    size_um: float | None = None
    """A scratch's width, a dent's diameter or a burr's length."""
    depth_um: float | None = None
    """At strength 1. For a burr, its height."""
    length_um: float | None = None
    """Of a scratch."""
    stands_out: bool = False
    """For a burr: it is a lip that reaches out from the edge by its length, not a bump on the chamfer."""

    def __post_init__(self) -> None:
        if self.type not in FLAWS:
            raise ConfigError(f"There is no flaw called {self.type!r}. Choose from {', '.join(FLAWS)}.")
        if self.stands_out and self.type != "burr":
            raise ConfigError(f"Only a burr can stand out from the edge, and this is a {self.type}.")


@dataclass(frozen=True)
class Placed:
    """A flaw with everything settled, in frame pixels."""

    type: str
    angle_deg: float
    size: float
    length: float
    depth: float
    dulling: float
    lip_contrast: float
    """0 unless it stands out from the edge."""
    x: float = 0
    y: float = 0


def place(
    flaw: Flaw,
    shape: Shape,
    pose: Pose,
    size: tuple[int, int],
    others: list[Placed],
    rng: np.random.Generator,
) -> Placed:
    """Settle a flaw. Without x and y, it falls on the same spot of the part in every pose."""
    nominal_size, nominal_depth = _NOMINAL_UM[flaw.type]
    size_um, depth_um = flaw.size_um or nominal_size, (flaw.depth_um or nominal_depth) * flaw.strength
    longest_um = min(_SCRATCH_LENGTH_UM[1], min(size) * UM_PER_PX / 5)
    length_um = flaw.length_um or rng.uniform(_SCRATCH_LENGTH_UM[0], longest_um)
    angle_deg = rng.uniform(0, 180) - math.degrees(pose.turn_rad)
    placed = Placed(
        flaw.type,
        angle_deg=(angle_deg if flaw.angle_deg is None else flaw.angle_deg) % 180,
        size=size_um / UM_PER_PX,
        length=(length_um if flaw.type == "scratch" else size_um * (1 + flaw.stands_out)) / UM_PER_PX,
        depth=depth_um / UM_PER_PX,
        dulling=min(_DULLING[flaw.type] * depth_um / nominal_depth, 0.8),
        lip_contrast=min(flaw.strength, 1) * flaw.stands_out,
    )
    count = _LIP_CANDIDATES if flaw.stands_out else _CANDIDATES
    x, y = pose.to_frame(*(rng.uniform(-side / 2, side / 2, count) for side in size))
    x = x if flaw.x is None else np.full_like(x, flaw.x)
    y = y if flaw.y is None else np.full_like(y, flaw.y)
    fits = _fits(placed, shape, pose, x, y) & (x >= 0) & (x < size[0]) & (y >= 0) & (y < size[1])
    if flaw.x is None or flaw.y is None:
        for other in others:
            fits &= np.hypot(x - other.x, y - other.y) > (placed.length + other.length) / 2 + _APART_PX
    if not fits.any():
        where = "the outer chamfer" if flaw.type == "burr" else "the flat face"
        raise PlacementError(f"No room on {where} for {flaw}. Choose another place, or fewer flaws.")
    placed = replace(placed, x=float(x[fits][0]), y=float(y[fits][0]))
    return _pointing_outwards(placed, shape, pose) if flaw.stands_out else placed


def _pointing_outwards(flaw: Placed, shape: Shape, pose: Pose) -> Placed:
    here, right, above = shape.outline.distance(
        *pose.to_part(flaw.x + np.array([0, 1, 0]), flaw.y - np.array([0, 0, 1]))
    )
    return replace(flaw, angle_deg=math.degrees(math.atan2(above - here, right - here)))


def _fits(flaw: Placed, shape: Shape, pose: Pose, x: Floats, y: Floats) -> Mask:
    if flaw.lip_contrast:
        return np.abs(shape.outline.distance(*pose.to_part(x, y))) < 1
    if flaw.type == "burr":
        # The highlight lies between 0.26 (a lamp at 60°) and 0.5 (at 30°).
        roll = replace(shape, holes=()).roll(*pose.to_part(x, y))
        return (roll > 0.15) & (roll < 0.65)
    steps = np.linspace(-0.5, 0.5, 2 + int(flaw.length / HOLE_CHAMFER_PX))[:, None] * flaw.length
    angle = math.radians(flaw.angle_deg)
    roll = shape.roll(*pose.to_part(x + steps * math.cos(angle), y - steps * math.sin(angle)))
    return np.asarray(roll.max(axis=0) < -0.15)


def _depression(flaw: Placed, along: Floats, across: Floats, rng: np.random.Generator) -> Floats:
    """The flaw's profile: 1 at its deepest, 0 at its stated size, and negative where metal is pushed up."""
    if flaw.type == "scratch":
        run = 2 * along / flaw.length
        phases = rng.uniform(0, 2 * np.pi, 3)
        bow = rng.uniform(-0.015, 0.015) * flaw.length * run**2 + 0.2 * np.sin(along / 9 + phases[0])
        pressure = 1 + 0.15 * np.sin(along / 17 + phases[1]) + 0.1 * np.sin(along / 4.3 + phases[2])
        radial = np.abs(across - bow) / (flaw.size / 2)
        groove = np.maximum(1 - radial, 0) - 0.1 * np.exp(-(((radial - 1.2) / 0.4) ** 2))
        return np.asarray(groove * pressure * np.clip((1 - np.abs(run)) * 6, 0, 1))
    if flaw.type == "dent":
        oval = rng.uniform(1, 1.07)
        radial = np.hypot(along / oval, across * oval) / (flaw.size / 2)
        return np.asarray(np.maximum(1 - radial**2, 0) - 0.08 * np.exp(-(((radial - 1.1) / 0.25) ** 2)))
    ragged = 1 + 0.2 * np.sin(along * rng.uniform(0.8, 1.4) + rng.uniform(0, 2 * np.pi))
    radial = np.hypot(along, across * ragged / rng.uniform(0.5, 0.7)) / (flaw.length / 2)
    return np.asarray(np.maximum(1 - radial**2, 0))


def stamp(
    canvas: Floats, surface: Surface, flaw: Placed, rng: np.random.Generator
) -> tuple[grid.Window, Mask, bool]:
    """Shade a flaw into the canvas. Returns its window, its mask there, and whether it is in a highlight."""
    window = grid.window_around(flaw.x, flaw.y, flaw.length / 2 + flaw.size + 8, canvas.shape)
    dy, dx = (
        (
            (np.arange(side.start * _SUPERSAMPLING, side.stop * _SUPERSAMPLING) + 0.5) / _SUPERSAMPLING
            - 0.5
            - at
        )
        for side, at in zip(window, (flaw.y, flaw.x), strict=True)
    )
    dx, dy = np.meshgrid(dx.astype(np.float32), dy.astype(np.float32))
    cos, sin = math.cos(math.radians(flaw.angle_deg)), math.sin(math.radians(flaw.angle_deg))
    profile = _depression(flaw, dx * cos - dy * sin, dx * sin + dy * cos, rng).astype(np.float32)
    height = profile * (flaw.depth if flaw.type == "burr" else -flaw.depth)
    rise_y, rise_x = np.gradient(height, 1 / _SUPERSAMPLING)

    flat_x, flat_y, _ = surface.normals(window)
    if flaw.lip_contrast:
        flat_x, flat_y = flat_x * _LIP_TILT, flat_y * _LIP_TILT
    nx, ny = (np.asarray(cv2.resize(n, height.shape[::-1]), np.float32) for n in (flat_x, flat_y))
    nz = np.sqrt(np.maximum(1 - nx * nx - ny * ny, 0.04))
    lean_x, lean_y = nx / nz - rise_x, ny / nz - rise_y
    norm = np.sqrt(1 + lean_x * lean_x + lean_y * lean_y)
    footprint = np.clip(profile * 4, 0, 1)
    flawed = shade(surface.light, lean_x / norm, lean_y / norm) * (1 - flaw.dulling * footprint)

    def reduced(fine: Floats) -> Floats:
        return np.asarray(cv2.resize(fine, flat_x.shape[::-1], interpolation=cv2.INTER_AREA))

    albedo = grid.upsample(surface.albedo, window)
    if flaw.lip_contrast:
        # Its inner half merges into the chamfer.
        footprint *= np.clip(1 + (dx * cos - dy * sin) / _LIP_ROOT_PX, 0, 1)
        hidden = canvas[window] * reduced(footprint)
        canvas[window] += flaw.lip_contrast * (reduced(flawed * footprint) * albedo - hidden)
    else:
        canvas[window] += reduced(flawed - shade(surface.light, nx, ny)) * albedo
    mask = reduced((footprint > 0).astype(np.float32)) > 0.4
    return window, mask, bool(glint(surface.light, flat_x[mask], flat_y[mask]).max(initial=0) > 0.3)
