"""Render the capture matrix, train on it, run `holdout`, and set a one-condition model beside it.

Prints the table of docs/lighting.md, with each command's time and peak memory. The frames (18 GB at full
size) and what training prepares from them are deleted afterwards. The holdout's reports are kept.
"""

import argparse
import json
import tempfile
from dataclasses import asdict
from pathlib import Path

from commands import tilewatch
from tilewatch.support.settings import load_settings
from tilewatch_training.datasets import matrix_samples
from tilewatch_training.holdout.rounds import Rounds
from tilewatch_training.holdout.splits import Round, make_splits
from tilewatch_training.holdout.summary import RoundFigures
from tilewatch_training.recipe import Recipe
from tilewatch_training.samples import Condition

ONE_LIGHT = Condition(elevation_deg=45, azimuth_deg=0, level=1)
DISTANCES = {
    "its own light": lambda light: light == ONE_LIGHT,
    "another level": lambda light: light[:2] == ONE_LIGHT[:2] and light != ONE_LIGHT,
    "another elevation": lambda light: light.azimuth_deg == 0 and light.elevation_deg != 45,
    "another azimuth": lambda light: light.azimuth_deg != 0,
}


def one_condition_rows(matrix, folder, recipe):
    """The random split's parts, but trained under one light. The default policy varies the brightness."""
    split = make_splits(matrix_samples(matrix), "azimuth", seed=recipe.seed).random
    train = tuple(sample for sample in split.train if sample.condition == ONE_LIGHT)
    scored = Rounds(folder, recipe, print).score([Round("one condition", train, split.test)])
    return [
        asdict(RoundFigures.of(name, [item for item in scored if matches(item.outcome.sample.condition)]))
        for name, matches in DISTANCES.items()
    ]


def table_row(model, row):
    figures = row["figures"]
    rates = [figures["false_rejects"], figures["recall"], row["scratch_recall"], row["highlight_recall"]]
    cells = ["{share:.1%} ({count}/{total})".format(**rate) if rate else "–" for rate in rates]
    return f"| {model} | {row['name']} | {' | '.join(cells)} | {row['guard_undecided']['share']:.0%} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("build/lighting"), help="for the reports")
    parser.add_argument("--size", default="4096x3000")
    parser.add_argument("--part", default="bracket")
    parser.add_argument("--good", type=int, default=40)
    parser.add_argument("--defective", type=int, default=20)
    parser.add_argument("--config", type=Path, help="a training recipe, in place of the defaults")
    options = parser.parse_args()
    recipe = load_settings(options.config, Recipe) if options.config else Recipe()
    config = ("--config", options.config) if options.config else ()
    figures = options.out / "holdout.json"
    options.out.mkdir(parents=True, exist_ok=True)

    with tempfile.TemporaryDirectory(dir=options.out) as scratch:
        matrix, work = Path(scratch, "matrix"), Path(scratch, "holdout")
        parts = ("--part", options.part, "--train", options.good, "--defective", options.defective)
        reports = ("--json", figures, "--report", options.out / "holdout.html")
        tilewatch("simulate", matrix, "--matrix", "--size", options.size, "--format", "bmp", *parts)
        holdout_cost = tilewatch("holdout", matrix, "--out", work, *reports, *config)
        train_cost = tilewatch("train", matrix, "--out", options.out / "matrix.tw", *config)
        baseline = one_condition_rows(matrix, work / "baseline", recipe)

    holdout = json.loads(figures.read_text())
    print(
        "\n| trained on | tested on | false rejects | recall | scratches | in highlight | guard undecided |"
    )
    print("| --- " * 7 + "|")
    print(table_row("the matrix", holdout["random"]))
    for row in [*holdout["rounds"], holdout["held_out"]]:
        print(table_row("the other azimuths", row))
    for row in baseline:
        print(table_row("one condition", row))
    print(f"\nholdout: {holdout_cost}\ntrain: {train_cost}")


if __name__ == "__main__":
    main()
