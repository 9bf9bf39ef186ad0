"""Plane geometry of a part: its outline, its holes, and where it lies in the frame."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from tilewatch.records import Floats

UM_PER_PX = 14.9
CHAMFER_PX = 1000 / UM_PER_PX
HOLE_CHAMFER_PX = 400 / UM_PER_PX


@dataclass(frozen=True)
class Rounded:
    """Everything within `radius` of a point (a bore), a segment (a slot) or a convex polygon."""

    points: tuple[tuple[float, float], ...]
    radius: float

    def distance(self, x: Floats, y: Floats) -> Floats:
        """Signed distance to the edge, negative inside."""
        if len(self.points) == 1:
            dx, dy = x - self.points[0][0], y - self.points[0][1]
            return np.asarray(np.sqrt(dx * dx + dy * dy) - self.radius)
        nearest_squared = np.full_like(x, np.inf)
        sides = np.zeros(x.shape, np.int8)
        for (ax, ay), (bx, by) in zip(self.points, self.points[1:] + self.points[:1], strict=True):
            length = math.hypot(bx - ax, by - ay)
            ex, ey = (bx - ax) / length, (by - ay) / length
            along = x * ex + y * ey - (ax * ex + ay * ey)
            across = y * ex - x * ey - (ay * ex - ax * ey)
            along -= np.clip(along, 0, length)
            np.minimum(nearest_squared, along * along + across * across, out=nearest_squared)
            sides += across > 0
        distance = np.sqrt(nearest_squared)
        if len(self.points) > 2:
            distance[(sides == 0) | (sides == len(self.points))] *= -1
        return np.asarray(distance - self.radius)

    def scaled(self, along_x: float, along_y: float) -> Self:
        """A negative factor mirrors."""
        points = tuple((x * along_x, y * along_y) for x, y in self.points)
        return type(self)(points, self.radius * min(abs(along_x), abs(along_y)))


def bore(x: float, y: float, radius: float) -> Rounded:
    return Rounded(((float(x), float(y)),), float(radius))


@dataclass(frozen=True)
class Shape:
    """A plate in its own coordinates: pixels from its centre."""

    outline: Rounded
    holes: tuple[Rounded, ...]
    chamfer_px: float = CHAMFER_PX

    def roll(self, x: Floats, y: Floats) -> Floats:
        """How far a point has rolled over the nearest rounded edge.

        Under 0 is the flat face and over 1 is the belt. Between them it is the sine of the surface's tilt.
        """
        roll = 1 + self.outline.distance(x, y) / self.chamfer_px
        for hole in self.holes:
            np.maximum(roll, 1 - hole.distance(x, y) / HOLE_CHAMFER_PX, out=roll)
        return roll

    def scaled(self, along_x: float, along_y: float) -> Self:
        """The chamfer keeps its radius, except on a part too small to carry it."""
        holes = tuple(hole.scaled(along_x, along_y) for hole in self.holes)
        chamfer_px = float(np.clip(300 * abs(along_y), HOLE_CHAMFER_PX, self.chamfer_px))
        return type(self)(self.outline.scaled(along_x, along_y), holes, chamfer_px)


@dataclass(frozen=True)
class Pose:
    """Where the part's centre lies in the frame, and how far it is turned clockwise."""

    x: float
    y: float
    turn_rad: float

    def to_part(self, x: Floats, y: Floats) -> tuple[Floats, Floats]:
        cos, sin = math.cos(self.turn_rad), math.sin(self.turn_rad)
        return (x - self.x) * cos + (y - self.y) * sin, (y - self.y) * cos - (x - self.x) * sin

    def to_frame(self, x: Floats, y: Floats) -> tuple[Floats, Floats]:
        cos, sin = math.cos(self.turn_rad), math.sin(self.turn_rad)
        return x * cos - y * sin + self.x, x * sin + y * cos + self.y
