"""`tilewatch demo`"""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from tilewatch.cli.arguments import frame_size
from tilewatch_training.cli.extra import train_extra


def demo(
    folder: Annotated[Path, Argument(help="Where the demo keeps its files.")] = Path("tilewatch-demo"),
    stay: Annotated[bool, Option("--stay", help="Keep the line and the page running until Ctrl-C.")] = False,
    pace: Annotated[float, Option(min=0, max=60, help="Seconds between parts.")] = 1.0,
    size: Annotated[str, Option(help="The frames' size in pixels.")] = "4096x3000",
    steps: Annotated[int | None, Option(min=50, max=1_000_000, help="Training steps.")] = None,
) -> None:
    """Render parts, train a model and run a whole line on this machine. Needs no camera or broker."""
    with train_extra():
        from tilewatch.tools.replay import Filter, list_jobs, replay_jobs, with_heatmaps
        from tilewatch_training.demo.line import run_line
        from tilewatch_training.demo.workshop import Workshop

        workshop = Workshop(folder, frame_size(size), typer.echo)
        workshop.make_model(steps)
    run_line(workshop, workshop.make_line(), pace, stay, typer.echo, _show_page)
    heatmaps = folder / "heatmaps"
    for _ in replay_jobs(
        with_heatmaps(list_jobs([workshop.line / "frames"], workshop.model, Filter()), heatmaps)
    ):
        pass
    typer.echo(f"A heatmap of each part is in {heatmaps}.")
    if not stay:
        typer.echo("To explore the operator page at leisure, run the demo again with --stay.")


def _show_page(url: str) -> None:
    import webbrowser

    typer.echo(f"\nThe operator page is at {url}")
    # Without a desktop, a text browser would take over the terminal.
    if sys.stdout.isatty() and (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        webbrowser.open(url)
