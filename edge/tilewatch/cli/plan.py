"""`tilewatch plan`"""

import json
import re
from dataclasses import replace
from typing import Annotated

import typer
from typer import Option

from tilewatch.cli.arguments import frame_size, numbers
from tilewatch.errors import ConfigError


def plan(
    sensor: Annotated[str, Option(help="Pixels across and down.")] = "4096x3000",
    pixel_um: Annotated[float, Option(help="The sensor's pixel pitch.")] = 3.45,
    focal_mm: Annotated[float, Option(help="The lens's focal length.")] = 35,
    field_mm: Annotated[float, Option(help="The width of the field of view.")] = 61,
    working_distance_mm: Annotated[float, Option(min=0, help="The room needed under the lens.")] = 160,
    lens_front_mm: Annotated[float, Option(help="From the lens's principal plane to its front.")] = 0,
    defect: Annotated[
        list[str] | None,
        Option(help="A smallest defect in µm, as 45 or scratch=45. Repeatable. [default: 45, 100 and 150]"),
    ] = None,
    chamfer_mm: Annotated[float, Option(min=0, help="The radius of the part's rounded edges.")] = 1,
    elevations: Annotated[str, Option(help="Lamp elevations, in degrees above the belt.")] = "30,45,60",
    azimuths: Annotated[str, Option(help="Lamp azimuths, in degrees.")] = "0,90,180,270",
    levels: Annotated[str, Option(help="Lamp levels.")] = "0.7,1",
    good: Annotated[int, Option(min=1, help="Good parts for each condition.")] = 40,
    defective: Annotated[int, Option(min=0, help="Defective parts for each condition.")] = 20,
    bracket_elevation: Annotated[float, Option(min=0, max=90, help="Where the lamp will stand.")] = 45,
    bracket_azimuth: Annotated[float, Option(min=0, max=360, help="Where the lamp will stand.")] = 0,
    tolerance_deg: Annotated[float, Option(min=0, max=90, help="How far the bracket may be off.")] = 5,
    saturates: Annotated[bool, Option("--saturates", help="Highlights reach full scale.")] = False,
    fixed_jig: Annotated[bool, Option("--fixed-jig", help="Part and lamp cannot move.")] = False,
    matt: Annotated[bool, Option("--matt", help="The part has no highlights.")] = False,
    dome: Annotated[bool, Option("--dome", help="A dome lights the part.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print the figures as JSON.")] = False,
) -> None:
    """Work out the optics, and the frames to capture, before buying or building."""
    from tilewatch.tools.commissioning.matrix import Matrix
    from tilewatch.tools.commissioning.optics import Optics
    from tilewatch.tools.commissioning.plan import Bracket, Plan

    planned = Plan(
        Optics(frame_size(sensor), pixel_um, focal_mm, field_mm),
        Matrix(numbers(elevations), numbers(azimuths), numbers(levels), good, defective),
        Bracket(bracket_elevation, bracket_azimuth, tolerance_deg),
        chamfer_mm=chamfer_mm,
        working_distance_mm=working_distance_mm,
        lens_front_mm=lens_front_mm,
        highlights_saturate=saturates,
        fixed_jig=fixed_jig,
        matt=matt,
        dome=dome,
    )
    if defect:
        planned = replace(planned, defects_um=dict(_defect(text, n) for n, text in enumerate(defect, 1)))
    typer.echo(json.dumps(planned.to_record(), indent=2) if as_json else planned.describe())


def _defect(text: str, number: int) -> tuple[str, float]:
    if not (match := re.fullmatch(r"(?:(.+)=)?\s*(\d+(?:\.\d+)?)\s*(?:[uµ]m)?", text)):
        raise ConfigError(f"Cannot read the defect {text!r}. Give its size in µm, like 45 or scratch=45.")
    return match[1] or f"defect {number}", float(match[2])
