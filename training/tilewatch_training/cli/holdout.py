"""`tilewatch holdout`"""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from tilewatch.cli.terminal import print_table
from tilewatch.errors import DataError
from tilewatch.support.files import write_atomically
from tilewatch_training.cli.extra import train_extra
from tilewatch_training.cli.outputs import as_json, check_output

if TYPE_CHECKING:
    from tilewatch_training.holdout.summary import Summary


class Axis(StrEnum):
    AZIMUTH = "azimuth"
    ELEVATION = "elevation"
    LEVEL = "level"


def holdout(
    data: Annotated[Path, Argument(help="A capture matrix, with its manifest.")],
    out: Annotated[Path, Option(help="Keeps the rounds, so that the same command resumes.")] = Path(
        "holdout"
    ),
    axis: Annotated[Axis, Option(case_sensitive=False, help="What to leave out in turn.")] = Axis.AZIMUTH,
    config: Annotated[Path | None, Option(help="The training recipe.")] = None,
    json_file: Annotated[Path | None, Option("--json", help="[default: OUT/AXIS.json]")] = None,
    report: Annotated[Path | None, Option(help="[default: OUT/AXIS.html]")] = None,
    min_recall: Annotated[float, Option(min=0, max=1, help="To count as validated.")] = 0.9,
    max_false_rejects: Annotated[float, Option(min=0, max=1, help="To count as validated.")] = 0.05,
) -> None:
    """Validate on unseen light: leave out each azimuth in turn, beside a random split."""
    with train_extra():
        from tilewatch.support.settings import load_settings
        from tilewatch_training.datasets import matrix_samples
        from tilewatch_training.holdout.rounds import Rounds
        from tilewatch_training.holdout.splits import make_splits
        from tilewatch_training.holdout.summary import Targets, summarise
        from tilewatch_training.recipe import Recipe
        from tilewatch_training.reports.page import render_page

    recipe = load_settings(config, Recipe) if config else Recipe()
    splits = make_splits(
        matrix_samples(data), axis.value, learn_defects=recipe.learn_defects, seed=recipe.seed
    )
    json_file, report = json_file or out / f"{axis}.json", report or out / f"{axis}.html"
    check_output(json_file, ".json")
    check_output(report, ".html")
    rounds = Rounds(out / "rounds", recipe, typer.echo)
    with train_extra():
        scored = rounds.run(splits)
    summary = summarise(splits, scored, Targets(min_recall, max_false_rejects))
    write_atomically(json_file, as_json(summary.to_record()).encode())
    write_atomically(report, render_page("holdout.html", summary=summary, data=data).encode(errors="replace"))
    _print(summary)
    typer.echo(f"Wrote {report} and {json_file}")
    if rounds.unreadable:
        raise DataError("\n".join(["Some frames could not be read:", *sorted(rounds.unreadable)]))


def _print(summary: "Summary") -> None:
    rows = [
        [row.name, *(str(rate or "-") for rate in (*row.headline.values(), row.guard_undecided))]
        for row in summary.rows
    ]
    gaps = [summary.gap.get(name) for name in summary.random.headline]
    rows.append(["gap", *(f"{100 * gap.difference:+.1f} points" if gap else "-" for gap in gaps), ""])
    print_table(
        ["Tested on", "False rejects", "Recall", "Scratches", "In the highlight", "Guard undecided"], rows
    )
    validated = sum(condition.validated for condition in summary.conditions)
    typer.echo(
        "From the scores, before the lighting guard. "
        f"{validated} of {len(summary.conditions)} conditions are validated."
    )
