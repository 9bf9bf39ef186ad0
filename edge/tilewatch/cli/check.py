"""`tilewatch check`"""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument


def check(station: Annotated[Path, Argument(help="The station file.")]) -> None:
    """Try a station's file, disk, models, camera, interfaces and page, and say how to mend each failure."""
    from tilewatch.daemon.station_file import StationSettings
    from tilewatch.support.settings import load_settings
    from tilewatch.tools.check import Checks

    settings = load_settings(station, StationSettings)
    topics = (
        f"The topics are under {settings.topic_root}/." if settings.mqtt.enabled else "It uses no broker."
    )
    typer.echo(f"{'ok':8} configuration: {topics}")
    failed = False
    for finding in Checks(settings).run():
        typer.echo(f"{finding.grade:8} {finding.subject}: {finding.text}")
        failed |= finding.grade == "FAILED"
    raise typer.Exit(int(failed))
