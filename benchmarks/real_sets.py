"""Detection on a folder of data sets in the MVTec layout, with one configuration for all.

Each set goes through `train`, then `replay` for the image figures and `evaluate`
for the pixel figures. An undecided frame is wrong at every threshold.
"""

import argparse
import json
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np

from commands import tilewatch
from tilewatch.records import Verdict
from tilewatch_training.datasets import evaluation_samples, training_samples
from tilewatch_training.evaluation.figures import Figures
from tilewatch_training.evaluation.outcomes import Outcome

DRAWS, SHOTS = 3, 5


def train(data, model, options):
    """The seconds it took, or NaN if the model was there already."""
    if model.exists():
        return np.nan
    recipe = ["--config", options.config] if options.config else []
    return tilewatch("train", data, "--out", model, "--cache", model.parent / "cache", *recipe).seconds


def replay(model, samples):
    records = model.with_suffix(".jsonl")
    tilewatch("replay", model, *(sample.path for sample in samples), "--jsonl", records)
    found = {Path(r["source"]): r for r in map(json.loads, records.read_text(encoding="utf-8").splitlines())}
    return [Outcome(s, Verdict(found[s.path]["verdict"]), score=found[s.path]["score"]) for s in samples]


def table(folders, work, options):
    print(
        "| set | image AUROC | pixel CAE | pixel AUROC | AUPIMO | good not OK | defects rejected | training |"
    )
    print("| --- " * 8 + "|")
    areas, false_rejects = [], []
    for data in folders:
        model, samples = work / f"{data.name}.tw", evaluation_samples(data)
        seconds = train(data, model, options)
        figures = Figures.of(replay(model, samples))
        tilewatch("evaluate", model, data, "--json", model.with_suffix(".json"))
        pixels = json.loads(model.with_suffix(".json").read_text(encoding="utf-8"))["pixels"] or {}
        baseline = np.nan
        if not options.no_baseline:
            import pixel_cae

            baseline = pixel_cae.image_auroc(training_samples(data), samples)
        areas.append([figures.auroc, baseline, pixels.get("auroc", np.nan), pixels.get("aupimo", np.nan)])
        false_rejects.append((figures.false_rejects.count, figures.false_rejects.total))
        cells = " | ".join(f"{area:.3f}" for area in areas[-1])
        print(
            f"| {data.name} | {cells} | {figures.false_rejects} | {figures.recall} | {seconds:.0f} s |",
            flush=True,
        )
    count, total = np.sum(false_rejects, axis=0)
    means = " | ".join(f"{area:.3f}" for area in np.ma.masked_invalid(areas).mean(axis=0).filled(np.nan))
    print(f"| all | {means} | {count / total:.1%} ({count}/{total}) | | |")


def with_examples(data, samples, folder, rng):
    """A copy of the set, made of links, with SHOTS defective frames of each type under train/."""
    by_type = defaultdict(list)
    for sample in samples:
        if sample.defective:
            by_type[sample.defect_type].append(sample)
    moved = [group[n] for group in by_type.values() for n in rng.permutation(len(group))[:SHOTS]]
    links = {folder / "train/good": data / "train/good"}
    for sample in moved:
        links[folder / "train" / sample.defect_type / sample.path.name] = sample.path
        if sample.mask:
            links[folder / "ground_truth" / sample.defect_type / sample.mask.name] = sample.mask
    for link, target in links.items():
        link.parent.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(target)
    return [sample for sample in samples if sample not in moved]


def few_shot(folders, work, options):
    print(f"| set | draw | good frames alone | with {SHOTS} of each type |\n" + "| --- " * 4 + "|")
    for data in folders:
        plain, pairs = work / f"{data.name}.tw", []
        train(data, plain, options)
        for draw in range(DRAWS):
            folder, taught = work / f"{data.name}-{draw}", work / f"{data.name}-{draw}.tw"
            rest = with_examples(data, evaluation_samples(data), folder, np.random.default_rng(draw))
            train(folder, taught, options)
            pairs.append([Figures.of(replay(model, rest)).auroc for model in (plain, taught)])
            print("| {} | {} | {:.4f} | {:.4f} |".format(data.name, draw + 1, *pairs[-1]), flush=True)
        print("| {} | mean | {:.4f} | {:.4f} |".format(data.name, *np.mean(pairs, axis=0)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", metavar="SET")
    parser.add_argument("--config", type=Path, help="a recipe for all sets")
    parser.add_argument(
        "--few-shot", action="store_true", help="move a few defective frames from test to train"
    )
    parser.add_argument("--no-baseline", action="store_true", help="leave out the plain pixel CAE")
    parser.add_argument("--work", type=Path, help="keep the models here, and reuse those that are there")
    options = parser.parse_args()
    found = sorted(path.parent for path in options.folder.resolve().glob("*/train"))
    folders = [data for data in found if not options.only or data.name in options.only]
    if not folders:
        parser.error(f"{options.folder} holds no such set with a train/ folder")
    with tempfile.TemporaryDirectory() as scratch:
        (few_shot if options.few_shot else table)(folders, options.work or Path(scratch), options)


if __name__ == "__main__":
    main()
