"""Checks a station on paper, and sizes the capture that it needs."""

import itertools
from dataclasses import dataclass, field
from typing import Any

from tilewatch.tools.commissioning.matrix import Matrix
from tilewatch.tools.commissioning.optics import MIN_DEFECT_PX, Optics, highlight_mm


@dataclass(frozen=True)
class Bracket:
    """Where the lamp will stand, and how far either angle may be off after someone retightens it."""

    elevation_deg: float = 45
    azimuth_deg: float = 0
    tolerance_deg: float = 5


@dataclass(frozen=True)
class Plan:
    optics: Optics = field(default_factory=Optics)
    matrix: Matrix = field(default_factory=Matrix)
    bracket: Bracket = field(default_factory=Bracket)
    defects_um: dict[str, float] = field(default_factory=lambda: {"scratch": 45, "dent": 100, "burr": 150})
    chamfer_mm: float = 1
    working_distance_mm: float = 160
    lens_front_mm: float = 0
    """How far the lens and its fittings reach in front of its principal plane."""
    highlights_saturate: bool = False
    fixed_jig: bool = False
    matt: bool = False
    dome: bool = False

    def to_record(self) -> dict[str, Any]:
        optics, bracket = self.optics, self.bracket
        spare_mm = optics.object_distance_mm - self.lens_front_mm - self.working_distance_mm
        sizes_px = {name: size / optics.um_per_px for name, size in self.defects_um.items()}
        lowest, highest = (bracket.elevation_deg + sign * bracket.tolerance_deg for sign in (-1, 1))
        steps = itertools.pairwise(sorted(self.matrix.elevations, reverse=True))
        return {
            "um_per_px": optics.um_per_px,
            "field_mm": [optics.field_width_mm, optics.field_height_mm],
            "magnification": optics.magnification,
            "object_distance_mm": optics.object_distance_mm,
            "working_distance": {
                "needed_mm": self.working_distance_mm,
                "spare_mm": spare_mm,
                "met": spare_mm >= 0,
            },
            "edge_ray_deg": optics.edge_ray_deg,
            "tiles": {
                "columns": optics.tiles[0],
                "rows": optics.tiles[1],
                "count": optics.tiles[0] * optics.tiles[1],
            },
            "defects": [
                {"name": name, "um": self.defects_um[name], "px": px, "too_small": px < MIN_DEFECT_PX}
                for name, px in sizes_px.items()
            ],
            "highlight_shifts": [self._shift(start, end) for start, end in steps],
            "matrix": _counts(self.matrix, optics),
            "short_budget": _counts(self.matrix.on_short_budget(self.highlights_saturate), optics),
            "bracket": {
                "elevation_inside": self.matrix.spans_elevation(bracket.elevation_deg, bracket.tolerance_deg),
                "azimuth_inside": self.matrix.spans_azimuth(bracket.azimuth_deg, bracket.tolerance_deg),
                "highlight_shift": self._shift(highest, lowest),
            },
            "one_condition_is_enough": self.dome or (self.fixed_jig and self.matt),
        }

    def _shift(self, from_deg: float, to_deg: float) -> dict[str, float]:
        mm = abs(highlight_mm(self.chamfer_mm, to_deg) - highlight_mm(self.chamfer_mm, from_deg))
        return {"from_deg": from_deg, "to_deg": to_deg, "mm": mm, "px": 1000 * mm / self.optics.um_per_px}

    def describe(self) -> str:
        record = self.to_record()
        sections = {
            "Optics": self._describe_optics(record),
            "Smallest defects": [self._describe_defect(**defect) for defect in record["defects"]],
            f"Highlight on a {self.chamfer_mm:g} mm chamfer": [
                "{from_deg:g}° to {to_deg:g}° of elevation moves it {mm:.3f} mm ({px:.1f} px)".format(**shift)
                for shift in record["highlight_shifts"]
            ],
            "Capture": self._describe_capture(record),
            "Bracket": self._describe_bracket(record["bracket"]),
        }
        return "\n\n".join("\n  ".join([title, *lines]) for title, lines in sections.items() if lines)

    def _describe_optics(self, record: dict[str, Any]) -> list[str]:
        optics, spare = self.optics, record["working_distance"]["spare_mm"]
        needed = f"the {self.working_distance_mm:g} mm of working distance"
        room = f"leaves {needed}, with {spare:.0f} mm to spare for the lens barrel"
        if spare < 0:
            room = f"is {-spare:.0f} mm TOO SHORT for {needed}. Use a longer lens"
        return [
            f"{optics.um_per_px:.1f} µm/px over {optics.field_width_mm:g} × {optics.field_height_mm:.0f} mm, "
            f"at a magnification of {optics.magnification:.2f}",
            f"An object distance of {optics.object_distance_mm:.0f} mm {room}",
            f"The ray at the field's edge tilts by {optics.edge_ray_deg:.1f}°",
            "{columns} × {rows} = {count} tiles".format(**record["tiles"]),
        ]

    def _describe_defect(self, name: str, um: float, px: float, too_small: bool) -> str:
        if not too_small:
            return f"{name}: {um:g} µm is {px:.1f} px"
        widest_mm = self.optics.field_width_mm * px / MIN_DEFECT_PX
        return (
            f"{name}: {um:g} µm is {px:.2f} px, UNDER {MIN_DEFECT_PX} px. "
            f"Narrow the field to under {widest_mm:.1f} mm, or use more pixels"
        )

    def _describe_capture(self, record: dict[str, Any]) -> list[str]:
        matrix = self.matrix
        axes = {"Elevations": matrix.elevations, "azimuths": matrix.azimuths, "levels": matrix.levels}
        size = "{conditions} conditions, {frames:,} frames, up to {gigabytes:.1f} GB".format
        short = "That drops levels, never an angle. If highlights saturate, keep the levels too"
        if self.highlights_saturate:
            short = "Nothing can be dropped: saturated highlights need every level"
        one = "One condition is not enough. It would be with a dome light, or a matt part in a fixed jig"
        if record["one_condition_is_enough"]:
            why = (
                "a dome light, though it weakens the contrast of dents"
                if self.dome
                else "a matt part in a jig"
            )
            one = f"One condition of {matrix.good + matrix.defective} frames is enough for {why}"
        return [
            "; ".join(f"{name} {', '.join(f'{v:g}' for v in values)}" for name, values in axes.items()),
            f"{matrix.good} good and {matrix.defective} defective parts under each",
            f"In full: {size(**record['matrix'])}",
            f"On a short budget: {size(**record['short_budget'])}",
            short,
            one,
        ]

    def _describe_bracket(self, found: dict[str, Any]) -> list[str]:
        bracket, give = self.bracket, f"± {self.bracket.tolerance_deg:g}°"
        where = {True: "lies inside the matrix", False: "reaches OUTSIDE the matrix, and is not validated"}
        return [
            f"Elevation {bracket.elevation_deg:g}° {give} {where[found['elevation_inside']]}",
            f"Azimuth {bracket.azimuth_deg:g}° {give} {where[found['azimuth_inside']]}",
            f"Within that tolerance the highlight wanders over {found['highlight_shift']['px']:.1f} px",
        ]


def _counts(matrix: Matrix, optics: Optics) -> dict[str, float]:
    gigabytes = matrix.frames * optics.sensor_px[0] * optics.sensor_px[1] / 1e9
    return {"conditions": len(matrix.conditions), "frames": matrix.frames, "gigabytes": gigabytes}
