"""`tilewatch capture`"""

import re
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from tilewatch.cli.arguments import numbers
from tilewatch.errors import ConfigError

_PATIENCE_S = 10
_PATIENCE_FOR_A_PULSE_S = 600


def capture(
    station: Annotated[Path, Argument(help="The station file. Its model need not exist yet.")],
    out: Annotated[Path, Argument(help="The data set's folder. The same command resumes it.")],
    matrix: Annotated[bool, Option("--matrix", help="Go through the lighting matrix.")] = False,
    good: Annotated[int, Option(min=0, help="Good parts.")] = 40,
    defect: Annotated[
        list[str] | None,
        Option(help="Defective parts, as 20 or scratch=7. Repeatable. [default: 20 with --matrix, else 0]"),
    ] = None,
    elevations: Annotated[str | None, Option(help="Lamp elevations. [default: 30,45,60]")] = None,
    azimuths: Annotated[str | None, Option(help="Lamp azimuths. [default: 0,90,180,270]")] = None,
    levels: Annotated[str | None, Option(help="Lamp levels. [default: 0.7,1]")] = None,
    auto: Annotated[bool, Option("--auto", help="Do not wait for Enter before each part.")] = False,
    product: Annotated[str | None, Option(help="Whose camera features to use.")] = None,
) -> None:
    """Record a data set from the station's camera. Any of the three axes implies --matrix."""
    from tilewatch.cameras.grabber import Grabber
    from tilewatch.daemon.station_file import StationSettings
    from tilewatch.records.camera import TriggerMode
    from tilewatch.support.settings import load_settings
    from tilewatch.tools.commissioning.capture import CaptureFolder, shot_list
    from tilewatch.tools.commissioning.guide import Guide
    from tilewatch.tools.commissioning.matrix import Matrix

    settings = load_settings(station, StationSettings)
    if product is None and len(settings.catalogue) == 1:
        [product] = settings.catalogue
    if product is None or product not in settings.catalogue:
        raise ConfigError(f"Choose a product of {station} with --product: {', '.join(settings.catalogue)}.")
    camera_settings = settings.camera_for(product)

    if matrix or elevations or azimuths or levels:
        lights = Matrix(
            numbers(elevations) if elevations else Matrix.elevations,
            numbers(azimuths) if azimuths else Matrix.azimuths,
            numbers(levels) if levels else Matrix.levels,
        ).conditions
        shots = shot_list(lights, good, _defects(defect or [str(Matrix.defective)]))
    else:
        shots = shot_list([None], good, _defects(defect or []))

    folder = CaptureFolder(out)
    if any(map(folder.lacks, shots)):
        pulsed = camera_settings.mode is TriggerMode.HARDWARE
        patience_s = _PATIENCE_FOR_A_PULSE_S if pulsed else _PATIENCE_S
        with Grabber(camera_settings) as camera, suppress(EOFError, KeyboardInterrupt):
            folder.note_imaging(camera.imaging)
            typer.echo(
                f"Capturing from {camera.name}" + (", a part for each trigger pulse." if pulsed else ".")
            )
            guide = Guide(
                folder, lambda: camera.grab(patience_s), typer.echo, input, ask_each_part=not (auto or pulsed)
            )
            guide.run(shots)
    lacking = sum(map(folder.lacks, shots))
    advice = " Run the same command to go on." if lacking else ""
    typer.echo(f"\n{len(shots) - lacking} of {len(shots)} frames are listed in {folder.manifest}.{advice}")


def _defects(texts: list[str]) -> dict[str | None, int]:
    counts: Counter[str | None] = Counter()
    for text in texts:
        if not (match := re.fullmatch(r"\s*(?:(.+?)\s*=\s*)?(\d{1,9})\s*", text)):
            raise ConfigError(f"Cannot read --defect {text!r}. Give a number of parts, like 20 or scratch=7.")
        name = (match[1] or "defective").lower()
        counts[None if name == "defective" else name] += int(match[2])
    return counts
