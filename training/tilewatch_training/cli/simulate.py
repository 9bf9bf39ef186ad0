"""`tilewatch simulate`"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from tilewatch.cli.arguments import frame_size
from tilewatch.cli.terminal import progress_bar
from tilewatch.errors import ConfigError


class FileType(StrEnum):
    PNG = "png"
    BMP = "bmp"


def simulate(
    out: Annotated[Path, typer.Argument(help="A new or empty folder.")],
    matrix: Annotated[bool, Option("--matrix", help="Write the capture matrix of 24 lights.")] = False,
    part: Annotated[str, Option(help="bracket, flange, or cover (dark, on a bright belt).")] = "bracket",
    size: Annotated[str, Option(help="The frame. Smaller ones show a smaller part.")] = "4096x3000",
    rgb: Annotated[bool, Option("--rgb", help="Render in colour.")] = False,
    train: Annotated[int, Option(min=0, max=100_000, help="Good parts in train/, or in the matrix.")] = 40,
    good: Annotated[int, Option(min=0, max=100_000, help="Good parts in test/.")] = 20,
    defective: Annotated[int, Option(min=0, max=100_000, help="Defective parts in the matrix.")] = 20,
    per_defect: Annotated[int, Option(min=0, max=100_000, help="Each of scratch, dent and burr.")] = 10,
    per_fault: Annotated[int, Option(min=0, max=10_000, help="Each of the six whole-part faults.")] = 2,
    strength: Annotated[float, Option(min=0.05, max=5, help="Depth and contrast; 0.4 is faint.")] = 1.0,
    elevation: Annotated[float, Option(min=10, max=85, help="Of the lamp, in degrees.")] = 45,
    azimuth: Annotated[float, Option(min=0, max=360, help="0 is right of the frame, 90 above it.")] = 0,
    level: Annotated[float, Option(min=0.01, max=10, help="The lamp's brightness.")] = 1.0,
    defocus: Annotated[float, Option(min=0, max=20, help="Extra blur, as σ in pixels.")] = 0,
    file_type: Annotated[FileType, Option("--format", help="BMP is larger and quicker.")] = FileType.PNG,
    seed: Annotated[int, Option(min=0, help="Sets with different seeds share no part.")] = 0,
) -> None:
    """Render labelled machined parts, with masks and a manifest."""
    from tilewatch_training.simulator import Light, Scene, sets

    base = Scene(seed, part, frame_size(size), rgb)
    light = Light(elevation, azimuth, level)
    if matrix and light != Light():
        raise ConfigError("The matrix has its own lights. Leave out --elevation, --azimuth and --level.")
    if matrix:
        shots = sets.matrix_set(base, good=train, defective=defective, strength=strength)
    else:
        shots = sets.inspection_set(
            base,
            train=train,
            good=good,
            per_flaw=per_defect,
            per_fault=per_fault,
            strength=strength,
            light=light,
        )
    with progress_bar("Rendering", len(shots)) as advance:
        rows = sets.write_set(out, shots, suffix=f".{file_type}", defocus_px=defocus, on_frame=advance)
    typer.echo(f"Wrote {len(rows)} frames to {out}, {sum(row.defective for row in rows)} of them defective.")
