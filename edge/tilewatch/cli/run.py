"""`tilewatch run`"""

from pathlib import Path
from typing import Annotated

from typer import Argument


def run(station: Annotated[Path, Argument(help="The station file.")]) -> None:
    """Run a station until SIGTERM or Ctrl-C. SIGHUP loads the model file again."""
    from tilewatch.line.systemd import log_to_stderr
    from tilewatch.settings import load_settings
    from tilewatch.station.run import run_station
    from tilewatch.station.settings import StationSettings

    settings = load_settings(station, StationSettings)
    log_to_stderr()
    run_station(settings)
