"""`tilewatch export`"""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from tilewatch.errors import ConfigError


def export(
    recording: Annotated[Path, Argument(help="A station's state_dir.")],
    out: Annotated[Path, Argument(help="A new folder for the data set.")],
    product: Annotated[str | None, Option(help="Needed if several products have labels.")] = None,
) -> None:
    """Write the frames that were labelled on the operator page as a data set for `train`."""
    from tilewatch.storage.recording import Recording, is_recording
    from tilewatch.tools.export import export_labelled

    if not is_recording(recording):
        raise ConfigError(f"{recording} holds no recording. Give the station's `state_dir`.")
    with closing(Recording(recording)) as kept:
        rows = export_labelled(kept, out, product)
    defective = sum(row.defective for row in rows)
    typer.echo(f"Wrote {len(rows) - defective} good and {defective} defective frames to {out}.")
    typer.echo("Give that folder to `tilewatch train` after the original data set.")
