"""Real defects in frames of about 12 MP: sheets, laid from distinct photographs at their own resolution.

All of a set's training pictures make the training sheets. Each test picture is scored by the hottest cell
over it, and the figure is the AUROC of those scores.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from commands import tilewatch
from tilewatch import Inspector
from tilewatch.dataset.images import read_image, write_image
from tilewatch.records import CELL_PX
from tilewatch_training.datasets import evaluation_samples, training_samples


def laid(samples, columns, rows, shape):
    """Yields each sheet with its samples. The last one is filled up from the start of the list."""
    count = columns * rows
    for first in range(0, len(samples), count):
        own = samples[first : first + count]
        pictures = [read_image(s.path)[: shape[0], : shape[1]] for s in (own + samples)[:count]]
        yield np.vstack([np.hstack(pictures[row * columns :][:columns]) for row in range(rows)]), own


def shuffled(samples):
    return [samples[n] for n in np.random.default_rng(0).permutation(len(samples))]


def measure(data, columns, rows, work):
    good, test = shuffled(training_samples(data)), shuffled(evaluation_samples(data))
    good = good[: len(good) - len(good) % (columns * rows)]
    shape = np.min([read_image(sample.path).shape[:2] for sample in good + test], axis=0)
    folder, model = work / f"{data.name}-sheets", work / f"{data.name}-sheets.tw"
    if not model.exists():
        for number, (sheet, _) in enumerate(laid(good, columns, rows, shape)):
            write_image(folder / f"{number:03}.bmp", sheet)
        tilewatch("train", folder, "--out", model, "--cache", work / "cache")
    scores, passed = [], []
    with Inspector.load(model) as inspector:
        for sheet, samples in laid(test, columns, rows, shape):
            result = inspector.inspect(sheet)
            for number in range(len(samples)):
                corner = np.array(divmod(number, columns)) * shape
                (top, left), (bottom, right) = corner // CELL_PX, (corner + shape) // CELL_PX
                scores.append(result.heatmap[top:bottom, left:right].max())
            passed += [result.verdict == "ok"] * any(sample.defective for sample in samples)
    defective, over = np.array([sample.defective for sample in test]), np.array(scores) > 1
    print(
        f"| {data.name} | {sheet.shape[1]}×{sheet.shape[0]} | {roc_auc_score(defective, scores):.3f} | "
        f"{over[defective].mean():.0%} | {over[~defective].mean():.0%} | {sum(passed)}/{len(passed)} |"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a set in the MVTec layout")
    parser.add_argument("columns", type=int)
    parser.add_argument("rows", type=int)
    parser.add_argument("--work", type=Path, help="keep the sheets and the model here, and reuse them")
    options = parser.parse_args()
    print(
        "| set | frame | AUROC | defective pictures over 1 | good pictures over 1 | defective sheets passed |"
    )
    with tempfile.TemporaryDirectory() as scratch:
        measure(options.data, options.columns, options.rows, options.work or Path(scratch))


if __name__ == "__main__":
    main()
