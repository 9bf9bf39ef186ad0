"""A bar light, and how bright a facet of metal looks under it to a camera straight above."""

import math
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from tilewatch.records import Floats

_TABLE_RADIUS = 200
_GLINT_WIDTH = 0.075
_BAR_STRETCH = 3.0
_SHEEN_WIDTH = 0.33


@dataclass(frozen=True)
class Light:
    """Azimuth is where the lamp stands: 0° right of the frame, 90° above it. Level 1 is nominal."""

    elevation_deg: float = 45.0
    azimuth_deg: float = 0.0
    level: float = 1.0

    @property
    def towards(self) -> tuple[float, float]:
        """The unit vector to the lamp in the image plane, where y runs down."""
        azimuth = math.radians(self.azimuth_deg)
        return math.cos(azimuth), -math.sin(azimuth)


def _off_mirror(light: Light, nx: Floats, ny: Floats) -> tuple[Floats, Floats]:
    """How far normals are from mirroring the lamp into the camera: towards the lamp, and along its bar."""
    lx, ly = light.towards
    mirror_tilt = math.radians(90 - light.elevation_deg) / 2
    return nx * lx + ny * ly - math.sin(mirror_tilt), ny * lx - nx * ly


def glint(light: Light, nx: Floats, ny: Floats) -> Floats:
    """The lamp's mirror image, from 0 to 1, for unit normals with these x and y components."""
    towards, along = _off_mirror(light, nx, ny)
    return np.asarray(np.exp(-(towards**2 + (along / _BAR_STRETCH) ** 2) / (2 * _GLINT_WIDTH**2)))


@lru_cache(maxsize=32)
def _reflectance_map(light: Light) -> Floats:
    steps = np.linspace(-1, 1, 2 * _TABLE_RADIUS + 1, dtype=np.float32)
    nx, ny = np.meshgrid(steps, steps)
    nz = np.sqrt(np.maximum(1 - nx**2 - ny**2, 0))
    lx, ly = light.towards
    elevation = math.radians(light.elevation_deg)
    diffuse = np.maximum((nx * lx + ny * ly) * math.cos(elevation) + nz * math.sin(elevation), 0)
    towards, along = _off_mirror(light, nx, ny)
    sheen = np.exp(-(towards**2 + along**2) / (2 * _SHEEN_WIDTH**2))
    table: Floats = 14 + 24 * nz + 62 * diffuse + 70 * sheen + 120 * glint(light, nx, ny)
    return table.astype(np.float32)


def shade(light: Light, nx: Floats, ny: Floats) -> Floats:
    """Grey values of bare aluminium at level 1, for 2-D float32 arrays of unit normals' x and y."""
    column, row = nx * _TABLE_RADIUS + _TABLE_RADIUS, ny * _TABLE_RADIUS + _TABLE_RADIUS
    table = _reflectance_map(light)
    return np.asarray(cv2.remap(table, column, row, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE))
