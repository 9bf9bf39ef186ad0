"""`tilewatch train`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from tilewatch_training.cli.extra import train_extra
from tilewatch_training.cli.outputs import check_output
from tilewatch_training.quiet import silenced

if TYPE_CHECKING:
    from tilewatch.vision.spec import ModelSpec


def train(
    data: Annotated[
        list[Path],
        Argument(
            help="Good frames: a folder, the MVTec layout or a capture matrix. Add exported sets after it."
        ),
    ],
    out: Annotated[Path, Option(help="The model file to write, by convention *.tw.")],
    config: Annotated[Path | None, Option(help="A recipe in YAML.")] = None,
    weights: Annotated[
        Path | None, Option(help="A folder with the pretrained weights, for use without network.")
    ] = None,
    keep_suspects: Annotated[
        bool, Option("--keep-suspects", help="Learn good frames as good even if they look defective.")
    ] = False,
    cache: Annotated[
        Path | None, Option(help="Where prepared data is kept.", show_default="~/.cache/tilewatch")
    ] = None,
) -> None:
    """Learn what a good part looks like, and write one model file."""
    from tilewatch.support.settings import load_settings
    from tilewatch_training.datasets import training_samples
    from tilewatch_training.learning.survey import split_frames
    from tilewatch_training.recipe import Recipe

    recipe = load_settings(config, Recipe) if config else Recipe()
    recipe = recipe.model_copy(
        update={"weights": weights or recipe.weights, "keep_suspects": keep_suspects or recipe.keep_suspects}
    )
    with train_extra():
        samples = [sample for folder in data for sample in training_samples(folder, recipe.learn_defects)]
        split_frames(samples, recipe.seed)  # Too few frames are refused before TensorFlow loads.
        check_output(out, ".tw")
        with silenced():
            from tilewatch_training.pipeline import train_model

    trained = train_model(samples, out, recipe, cache)
    typer.echo(f"Wrote {out}")
    for line in _summary(trained.spec):
        typer.echo(line)
    for warning in trained.warnings:
        typer.echo(f"warning: {warning}", err=True)
    for message in trained.unreadable:
        typer.echo(f"error: {message} The model was made without it.", err=True)
    if trained.unreadable:
        raise typer.Exit(1)


def _summary(spec: "ModelSpec") -> list[str]:
    frames, backdrop = spec.training.frames, spec.backdrop
    lines = [
        f"Learned from {frames['fit'] + frames['held_out']} good and {frames['defective']} defective frames."
    ]
    if backdrop:
        shade = "a bright part on a dark" if backdrop.part_is_bright else "a dark part on a bright"
        lines.append(
            f"Found {shade} background. That is not inspected: if it is really the product, set "
            "`background: none` in the recipe."
        )
    else:
        lines.append("Found no plain background around one part, so the whole frame is inspected.")
    if backdrop and backdrop.max_turn_deg and spec.preprocessing.ignore:
        lines.append(
            "The part turns and the regions in `ignore` stay fixed in the frame, so they hide another piece "
            "of it each time. Keep them clear of the part."
        )
    if spec.defect_types:
        lines.append(f"Defects are named as one of: {', '.join(spec.defect_types)}.")
    return [*lines, *spec.training.notes]
