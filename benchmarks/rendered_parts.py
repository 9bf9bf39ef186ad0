"""Detection, the lighting guard and defect naming on rendered 12 MP parts, with default settings.

Trains on 40 good frames, then inspects parts from other seeds. Each defective frame carries many defects, and
one counts as found only if the frame is rejected and a box of at most twice the defect's size touches it.
"""

import argparse
import itertools
import tempfile
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from commands import tilewatch
from tilewatch import Inspector
from tilewatch.support.parallel import in_order
from tilewatch_training.simulator import FAULTS, FLAWS, Flaw, Light, PlacementError, Scene, render, sets

PER_FRAME = 10
SLACK_PX = 64


def train(base, folder, typed_examples=0):
    shots = sets.inspection_set(base, good=0, per_flaw=typed_examples, per_fault=0)
    shots = [replace(shot, name=shot.name.replace("test/", "train/"), split="train") for shot in shots]
    sets.write_set(folder / "set", shots, suffix=".bmp")
    model = folder / f"{base.design}.tw"
    (folder / "recipe.yaml").write_text("learn_defects: true")
    tilewatch(
        "train",
        folder / "set",
        "--out",
        model,
        "--cache",
        folder / "cache",
        "--config",
        folder / "recipe.yaml",
    )
    return model


class Trial:
    def __init__(self, inspector, base, seed):
        self.inspector, self.base = inspector, base
        self.seeds = itertools.count(seed)
        self.rng = np.random.default_rng(seed)

    def inspect(self, count, scene=lambda: {}, light=None, **optics):
        """Yields each frame's truth and result. The lamp's level varies by ±10%."""
        light = light or Light()
        jobs = [
            (
                replace(self.base, seed=next(self.seeds), **scene()),
                replace(light, level=light.level * self.rng.uniform(0.9, 1.1)),
            )
            for _ in range(count)
        ]

        def rendered(job):
            try:
                return render(*job, **optics)
            except PlacementError:  # The chosen place is not on this part's face.
                return None

        for frame in filter(None, in_order(rendered, jobs)):
            yield frame.truth, self.inspector.inspect(frame.pixels)

    def defects(self, count, flaws):
        """Yields each defect's truth, and the box that found it or None."""
        for truths, result in self.inspect(count, lambda: {"flaws": tuple(flaws())}):
            boxes = result.defects if result.verdict == "reject" else ()
            for truth in truths:
                yield truth, next((box for box in boxes if is_on(box, truth.box)), None)


def is_on(defect, box):
    x, y, width, height = box
    touches = -defect.width < defect.x - x < width and -defect.height < defect.y - y < height
    return touches and defect.width <= 2 * width + SLACK_PX and defect.height <= 2 * height + SLACK_PX


def row(name, hits, note=""):
    hits = [bool(hit) for hit in hits]
    print(f"| {name} | {np.mean(hits):.1%} ({sum(hits)}/{len(hits)}) {note}|", flush=True)


def detection(trial, count):
    for strength in (1.0, 0.4):
        found = defaultdict(list)
        flaws = [Flaw(kind, strength) for kind in FLAWS] * PER_FRAME
        for truth, box in trial.defects(count // PER_FRAME, flaws.copy):
            found[truth.type].append((truth, box))
        for kind in FLAWS:
            row(f"{kind}, strength {strength:.0%}", [box for _, box in found[kind]])
        lips = [Flaw("burr", strength, stands_out=True)] * PER_FRAME
        row(
            f"burr that stands out, strength {strength:.0%}",
            [box for _, box in trial.defects(count // PER_FRAME // 3, lips.copy)],
        )
        sectors = defaultdict(list)
        for truth, box in found["scratch"]:
            sectors[int(truth.angle_deg % 180 // 30)].append(box)
        row(
            "scratch, weakest 30° sector",
            min(sectors.values(), key=lambda boxes: np.mean([*map(bool, boxes)])),
        )

    def along_seams():
        yield from (Flaw("scratch", x=x, angle_deg=90) for x in (1536, 2048, 2560))
        yield from (Flaw("scratch", y=y, angle_deg=0) for y in (1024, 1536, 2048))

    def on_a_corner():
        kind = str(trial.rng.choice(["scratch", "dent"]))
        yield Flaw(kind, x=512 * int(trial.rng.integers(2, 7)), y=512 * int(trial.rng.integers(2, 5)))

    row("scratch along a tile seam", [box for _, box in trial.defects(count // 15, along_seams)])
    row("scratch or dent on a tile corner", [box for _, box in trial.defects(count // 5, on_a_corner)])
    for fault in FAULTS:
        results = trial.inspect(max(1, count // 30), lambda fault=fault: {"fault": fault})
        row(fault.replace("_", " "), [result.verdict == "reject" for _, result in results])


def false_alarms(trial, count):
    results = [(result.verdict, result.reason) for _, result in trial.inspect(count)]
    row("good frames not OK", [verdict != "ok" for verdict, _ in results])
    row("good frames undecided", [verdict == "undecided" for verdict, _ in results])


def guard(trial, count):
    usual = Light()
    changes = {
        "elevation −15°": {"light": replace(usual, elevation_deg=usual.elevation_deg - 15)},
        "elevation +15°": {"light": replace(usual, elevation_deg=usual.elevation_deg + 15)},
        "azimuth +90°": {"light": replace(usual, azimuth_deg=usual.azimuth_deg + 90)},
        "defocus of 3 px": {"defocus_px": 3},
        "half the light": {"light": replace(usual, level=0.5)},
    }
    for name, change in changes.items():
        results = [result for _, result in trial.inspect(count, **change)]
        reasons = dict(Counter(result.reason.word for result in results if result.reason))
        row(f"undecided at {name}", [result.verdict == "undecided" for result in results], f"{reasons} ")


def naming(trial, count):
    named = defaultdict(list)
    for truth, box in trial.defects(count // PER_FRAME, ([Flaw(kind) for kind in FLAWS] * PER_FRAME).copy):
        named[truth.type].append(box and box.type == truth.type)
    for kind in FLAWS:
        row(f"{kind} found and named", named[kind])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", default="bracket")
    parser.add_argument("--clean", action="store_true", help="no dust on the belt")
    parser.add_argument("--model", type=Path, help="skip training")
    parser.add_argument("--defects", type=int, default=300, help="of each type")
    parser.add_argument("--good", type=int, default=300)
    parser.add_argument("--seed", type=int, default=10_000)
    parser.add_argument(
        "--naming", action="store_true", help="teach 10 examples of each type, and test those"
    )
    options = parser.parse_args()
    base = Scene(design=options.part, dust=not options.clean)
    with tempfile.TemporaryDirectory() as scratch:
        model = options.model or train(base, Path(scratch), 10 * options.naming)
        inspector = Inspector.load(model)
    trial = Trial(inspector, base, options.seed)
    print(f"\n| rendered {options.part} | share |\n| --- | --- |")
    if options.naming:
        naming(trial, options.defects)
    else:
        detection(trial, options.defects)
        guard(trial, max(1, options.defects // 30))
        false_alarms(trial, options.good)


if __name__ == "__main__":
    main()
