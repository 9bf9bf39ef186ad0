"""What a camera and lens resolve, by the thin-lens equations, and where a highlight falls."""

import math
from dataclasses import dataclass

from tilewatch.errors import ConfigError

TILE_PX = 512
MIN_DEFECT_PX = 3


@dataclass(frozen=True)
class Optics:
    sensor_px: tuple[int, int] = (4096, 3000)
    pixel_um: float = 3.45
    focal_mm: float = 35
    field_width_mm: float = 61

    def __post_init__(self) -> None:
        if not all(0 < n < 1e9 for n in (*self.sensor_px, self.pixel_um, self.focal_mm, self.field_width_mm)):
            raise ConfigError("The sensor, pixel size, focal length and field must all be over 0.")

    @property
    def um_per_px(self) -> float:
        return 1000 * self.field_width_mm / self.sensor_px[0]

    @property
    def field_height_mm(self) -> float:
        return self.sensor_px[1] * self.um_per_px / 1000

    @property
    def magnification(self) -> float:
        return self.pixel_um / self.um_per_px

    @property
    def object_distance_mm(self) -> float:
        """From the part to the lens's front principal plane."""
        return self.focal_mm * (1 + 1 / self.magnification)

    @property
    def edge_ray_deg(self) -> float:
        """The chief ray's tilt at the left and right edges of the field."""
        return math.degrees(math.atan(self.field_width_mm / 2 / self.object_distance_mm))

    @property
    def tiles(self) -> tuple[int, int]:
        """Columns and rows."""
        return math.ceil(self.sensor_px[0] / TILE_PX), math.ceil(self.sensor_px[1] / TILE_PX)


def highlight_mm(chamfer_radius_mm: float, elevation_deg: float) -> float:
    """How far from the start of a rounded chamfer a camera straight above sees the lamp mirrored."""
    return chamfer_radius_mm * math.sin(math.radians(90 - elevation_deg) / 2)
