"""`tilewatch cameras`"""

import os
from dataclasses import astuple, fields
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument

from tilewatch.cli.terminal import print_table
from tilewatch.errors import ConfigError


def cameras(
    producers: Annotated[
        list[Path] | None, Argument(help="GenTL producers. [default: each .cti on GENICAM_GENTL64_PATH]")
    ] = None,
) -> None:
    """List the cameras that a GenTL producer sees."""
    from tilewatch.cameras.process import list_cameras
    from tilewatch.errors import CameraError
    from tilewatch.records.camera import CameraId

    folders = filter(None, os.environ.get("GENICAM_GENTL64_PATH", "").split(os.pathsep))
    producers = producers or [path for folder in folders for path in sorted(Path(folder).glob("*.cti"))]
    if not producers:
        raise ConfigError(
            "GENICAM_GENTL64_PATH names no producer. Install the camera vendor's SDK, "
            "and give the path of its .cti file: tilewatch cameras VENDOR.cti"
        )
    failed = False
    for producer in producers:
        try:
            survey = list_cameras(producer)
        except CameraError as error:
            typer.echo(f"error: {error}", err=True)
            failed = True
            continue
        for problem in survey.problems:
            typer.echo(f"warning: {problem}", err=True)
        if survey.cameras:
            typer.echo(f"{producer} sees:")
            print_table([field.name for field in fields(CameraId)], [astuple(c) for c in survey.cameras])
        else:
            advice = "" if survey.problems else " Check power, cable and, for GigE, the subnet."
            typer.echo(f"{producer} sees no camera.{advice}")
    raise typer.Exit(int(failed))
