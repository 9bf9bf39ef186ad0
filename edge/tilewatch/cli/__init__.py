"""The `tilewatch` program. Commands import their libraries when they run, so that `--help` is quick."""

import os
import sys
from collections.abc import Callable
from importlib.metadata import entry_points, version
from typing import Annotated

import typer

from tilewatch.cli.cameras import cameras
from tilewatch.cli.capture import capture
from tilewatch.cli.check import check
from tilewatch.cli.embed import embed
from tilewatch.cli.examples import examples
from tilewatch.cli.export import export
from tilewatch.cli.plan import plan
from tilewatch.cli.replay import replay
from tilewatch.cli.run import run
from tilewatch.errors import OutOfMemory, TilewatchError
from tilewatch.support.memory import is_out_of_memory

COMMANDS: list[Callable[..., None]] = [replay, embed, run, check, cameras, plan, capture, export, examples]


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"tilewatch {version('tilewatch')}")
        raise typer.Exit


def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Inspect parts with an industrial camera, from pictures of good ones."""


def build_app() -> typer.Typer:
    app = typer.Typer(
        callback=_options,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )
    plugged = [command for point in entry_points(group="tilewatch.commands") for command in point.load()]
    for command in [*plugged, *COMMANDS]:
        app.command()(command)
    return app


def main() -> None:
    # We name a damaged image ourselves, with the remedy. OpenCV reads this when it loads.
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
    try:
        build_app()(prog_name="tilewatch")
    except Exception as error:
        if not (failure := _explain(error)):
            raise
        typer.echo(f"error: {failure}", err=True)
        sys.exit(failure.exit_status)


def _explain(error: Exception) -> TilewatchError | None:
    """None for a fault of our own, whose traceback is wanted."""
    if is_out_of_memory(error):
        return error if isinstance(error, OutOfMemory) else OutOfMemory("go on")
    if isinstance(error, OSError):
        where = f"{error.filename}: " if error.filename else ""
        return TilewatchError(f"{where}{error.strerror or error}. Check the path, rights and free space.")
    return error if isinstance(error, TilewatchError) else None
