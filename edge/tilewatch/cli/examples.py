"""`tilewatch examples`"""

import shutil
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument

from tilewatch.errors import ConfigError

_PACKAGE = Path(__file__).resolve().parents[1]


def examples(
    folder: Annotated[Path, Argument(help="Where to write them.")] = Path("tilewatch-examples"),
) -> None:
    """Write out the example configuration files and the systemd unit."""
    # A wheel carries them inside the package. An editable install has them at the top of the checkout.
    source = _PACKAGE / "examples" if (_PACKAGE / "examples").is_dir() else _PACKAGE.parents[1]
    files = [path for name in ("configs", "systemd") for path in sorted((source / name).glob("[!.]*"))]
    targets = {path: folder / path.relative_to(source) for path in files}
    for path, target in targets.items():
        if target.exists() and target.read_bytes() != path.read_bytes():
            raise ConfigError(
                f"{target} exists and differs. Name another folder, so that it is not overwritten."
            )
    for path, target in targets.items():
        if not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, target)
        typer.echo(target)
