"""Escapes and false rejects on a folder of data sets in the MVTec layout, with one configuration for all.

Each model is made by `train` from 40 evenly spaced good pictures, and judges the test pictures through
`replay`. A good picture that gets anything but `ok` is refused. Sets and draws weigh equally.
"""

import argparse
import json
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np

from commands import tilewatch
from tilewatch.records import Verdict
from tilewatch_training.datasets import evaluation_samples, training_samples
from tilewatch_training.evaluation.figures import Figures
from tilewatch_training.evaluation.outcomes import Outcome

PICTURES, DRAWS, TAUGHT = 40, 2, 5


class Row(NamedTuple):
    escapes: float
    refused: float
    auroc: float

    @classmethod
    def of(cls, outcomes):
        passed = {
            defective: np.mean([o.verdict is Verdict.OK for o in outcomes if o.sample.defective == defective])
            for defective in (False, True)
        }
        return cls(passed[True], 1 - passed[False], Figures.of(outcomes).auroc)

    @classmethod
    def mean(cls, rows):
        return cls(*np.mean(rows, axis=0))

    def __str__(self):
        return f"{self.escapes:.1%} | {self.refused:.1%} | {self.auroc:.3f}"


class Bench:
    def __init__(self, work, config):
        self.work, self.recipe = work, ["--config", config] if config else []

    def outcomes(self, data, draw, taught=()):
        """Of every test picture. A `draw` of None trains on all the good pictures."""
        name = f"{data.name}-{'all' if draw is None else draw}{'-taught' * bool(taught)}"
        model, records = self.work / f"{name}.tw", self.work / f"{name}.jsonl"
        if not model.exists():
            link_set(self.work / name, good_pictures(data, draw), taught)
            with tempfile.TemporaryDirectory(dir=self.work) as cache:
                tilewatch("train", self.work / name, "--out", model, "--cache", cache, *self.recipe)
        samples = evaluation_samples(data)
        if not records.exists():
            tilewatch("replay", model, *(sample.path for sample in samples), "--jsonl", records)
        lines = map(json.loads, records.read_text(encoding="utf-8").splitlines())
        found = {Path(record["source"]): record for record in lines}
        return [Outcome(s, Verdict(found[s.path]["verdict"]), score=found[s.path]["score"]) for s in samples]


def good_pictures(data, draw):
    """The draws are interleaved, so they share no picture if there are enough."""
    good = [sample for sample in training_samples(data) if not sample.defective]
    if draw is None or len(good) <= PICTURES:
        return good
    return [good[int((n + draw / DRAWS) * len(good) / PICTURES)] for n in range(PICTURES)]


def link_set(folder, good, defective):
    links = {folder / "train/good" / sample.path.name: sample.path for sample in good}
    for sample in defective:
        kind = sample.path.parent.name
        links[folder / "train" / kind / sample.path.name] = sample.path
        if sample.mask:
            links[folder / "ground_truth" / kind / sample.mask.name] = sample.mask
    for link, target in links.items():
        link.parent.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(target)


def forty(bench, data):
    return [Row.mean([Row.of(bench.outcomes(data, draw)) for draw in range(DRAWS)])]


def all_pictures(bench, data):
    return [*forty(bench, data), Row.of(bench.outcomes(data, None))]


def taught(bench, data):
    by_type, rng = defaultdict(list), np.random.default_rng(0)
    for sample in evaluation_samples(data):
        if sample.defective:
            by_type[sample.path.parent.name].append(sample)
    shown = [group[n] for group in by_type.values() for n in rng.permutation(len(group))[:TAUGHT]]
    before, after = bench.outcomes(data, 0), bench.outcomes(data, 0, shown)
    rejected = sum(outcome.verdict is Verdict.REJECT for outcome in after if outcome.sample in shown)
    print(f"{data.name}: {rejected} of the {len(shown)} taught defects are rejected", flush=True)
    return [Row.of([o for o in outcomes if o.sample not in shown]) for outcomes in (before, after)]


TABLES = {
    "forty": (forty, ["40 pictures"]),
    "all": (all_pictures, ["40 pictures", "all pictures"]),
    "taught": (taught, ["first draw", f"with {TAUGHT} of each type"]),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=["forty"])
    parser.add_argument("--only", nargs="+", metavar="SET")
    parser.add_argument("--config", type=Path, help="a recipe for all sets")
    parser.add_argument("--work", type=Path, help="keep the models and results here, and reuse them")
    parser.add_argument("--jobs", type=int, default=1, help="sets at a time")
    options = parser.parse_args()
    found = sorted(path.parent for path in options.folder.resolve().glob("*/train"))
    folders = [data for data in found if not options.only or data.name in options.only]
    if not folders:
        parser.error(f"{options.folder} holds no such set with a train/ folder")
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(options.jobs) as pool:
        bench = Bench(options.work or Path(scratch), options.config)
        for measure, columns in (TABLES[name] for name in options.tables):
            rows = list(pool.map(measure, [bench] * len(folders), folders))
            print("\n| set | " + " | ".join(f"{name}: escapes | refused | AUROC" for name in columns) + " |")
            print("| --- " * (1 + 3 * len(columns)) + "|")
            means = [Row.mean(column) for column in zip(*rows, strict=True)]
            for name, cells in [*zip([data.name for data in folders], rows, strict=True), ("mean", means)]:
                print(f"| {name} | {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    main()
