"""`tilewatch run`"""

from pathlib import Path
from typing import Annotated

from typer import Argument


def run(station: Annotated[Path, Argument(help="The station file.")]) -> None:
    """Run a station until SIGTERM or Ctrl-C. SIGHUP loads the model file again."""
    from tilewatch.daemon.run import run_station
    from tilewatch.daemon.station_file import StationSettings
    from tilewatch.daemon.systemd import log_to_stderr
    from tilewatch.support.settings import load_settings

    settings = load_settings(station, StationSettings)
    log_to_stderr()
    run_station(settings)
