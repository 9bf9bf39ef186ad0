"""`tilewatch evaluate`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from tilewatch.cli.terminal import print_table, progress_bar
from tilewatch.support.files import write_atomically
from tilewatch_training.cli.extra import train_extra
from tilewatch_training.cli.outputs import as_json, check_output

if TYPE_CHECKING:
    from tilewatch_training.evaluation.run import Evaluation


def evaluate(
    model: Annotated[Path, Argument(help="A model file.")],
    data: Annotated[Path, Argument(help="Labelled frames: a manifest, the MVTec layout, or OK and NG.")],
    json_file: Annotated[Path | None, Option("--json", help="Write the figures and every score.")] = None,
    report: Annotated[Path | None, Option(help="Write one self-contained HTML page.")] = None,
) -> None:
    """Measure detection on labelled frames that the model has not seen."""
    with train_extra():
        from tilewatch.vision.inspector import Inspector
        from tilewatch_training.datasets import evaluation_samples
        from tilewatch_training.evaluation import run

    samples = evaluation_samples(data)
    check_output(json_file, ".json")
    check_output(report, ".html")
    with Inspector.load(model) as inspector:
        with progress_bar("Inspecting", len(samples)) as advance:
            evaluation = run.evaluate(inspector, samples, advance)
        _print(evaluation)
        if json_file:
            write_atomically(json_file, as_json(evaluation.to_record()).encode())
        if report:
            with train_extra():
                from tilewatch_training.reports.evaluation import evaluation_page

            write_atomically(report, evaluation_page(evaluation, inspector, data).encode(errors="replace"))
            typer.echo(f"Wrote {report}")
    for outcome in evaluation.unreadable:
        typer.echo(f"error: {outcome.detail}", err=True)
    if evaluation.unreadable:
        raise typer.Exit(1)


def _print(evaluation: "Evaluation") -> None:
    figures, pixels = evaluation.figures, evaluation.pixels
    areas = {
        "AUROC": figures.auroc,
        "AUROC from scores alone": None
        if figures.auroc_from_scores == figures.auroc
        else figures.auroc_from_scores,
        "Pixel AUROC": pixels.auroc if pixels else None,
        "AUPIMO": pixels.aupimo if pixels else None,
    }
    rates = {
        "False rejects": figures.false_rejects,
        "Recall": figures.recall,
        **{f"  {name}": rate for name, rate in figures.recall_by_type.items()},
        "Box on the defect": figures.located,
        "Defects passed as OK": figures.passed_defective,
    }
    rows = [[name, f"{area:.4f}", ""] for name, area in areas.items() if area is not None]
    rows += [
        [name, str(rate), "{:.1%} – {:.1%}".format(*rate.interval)] for name, rate in rates.items() if rate
    ]
    print_table([f"{evaluation.model.name} on {len(evaluation.outcomes)} frames", "", "95% interval"], rows)
    for note in evaluation.notes():
        typer.echo(note)
