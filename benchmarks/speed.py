"""Times every feature as users call it, on rendered parts. Run it on a quiet machine.

The parts are flanges, a shape and finish that the defaults were not tuned on.
"""

import argparse
import cProfile
import pstats
import statistics
import subprocess
import sys
import tempfile
import time
import tracemalloc
from concurrent.futures import Future
from pathlib import Path
from unittest import mock

from commands import tilewatch
from tilewatch import Inspector
from tilewatch.dataset.images import find_images, read_image
from tilewatch.support.parallel import usable_cores
from tilewatch_training.simulator import Scene, render, sets

FULL = (4096, 3000)
SIZES = ((1184, 864), (2048, 1500), FULL, (12960, 9488))
STAGES = {
    "tiles": ("tile.py", "score"),
    "whole-part encoder": ("whole.py", "encode"),
    "whole-part memory": ("memory.py", "errors"),
    "reduced copies": ("pyramid.py", "halve"),
    "background and pose": ("locator.py", "locate"),
    "measuring the light": ("light_measures.py", "measure_light"),
    "scores, heatmap and boxes": ("inspector.py", "_judge"),
}


class Bench:
    """Makes each set and model once, when a section first needs it."""

    def __init__(self, folder, design):
        self.folder, self.design = folder, design

    def scene(self, size=FULL, rgb=False, seed=0):
        return Scene(seed=seed, design=self.design, size=size, rgb=rgb)

    def data(self, name, scene, suffix=".png", **counts):
        if not (self.folder / name).exists():
            shots = sets.inspection_set(
                scene, **{"train": 0, "good": 0, "per_flaw": 0, "per_fault": 0} | counts
            )
            sets.write_set(self.folder / name, shots, suffix=suffix)
        return self.folder / name

    def unseen(self, rgb=False, suffix=".png"):
        return (
            self.data(f"unseen-{rgb}{suffix}", self.scene(rgb=rgb, seed=1), suffix, good=42, per_flaw=6)
            / "test"
        )

    def train(self, name, data, *options):
        model = self.folder / f"{name}.tw"
        with tempfile.TemporaryDirectory(dir=self.folder) as cache:
            return model, tilewatch("train", data, "--out", model, "--cache", cache, *options)

    def model(self):
        if not (self.folder / "40.tw").exists():
            print(f"train, 40 frames: {self.train('40', self.data('40', self.scene(), train=40))[1]}")
        return self.folder / "40.tw"

    def quick_model(self, size=FULL, rgb=False):
        """Briefly trained. Its graphs are the usual ones, so it costs the usual time."""
        name = f"{size[0]}-{rgb}"
        if not (self.folder / f"{name}.tw").exists():
            (self.folder / "quick.yaml").write_text("steps: 400")
            data = self.data(name, self.scene(size, rgb), ".bmp", train=10)
            self.train(name, data, "--config", self.folder / "quick.yaml")
        return self.folder / f"{name}.tw"


def inspection_ms(model, frame, threads=None, rounds=40):
    with Inspector.load(model, threads) as inspector:
        results = [inspector.inspect(frame) for _ in range(rounds)]
    if results[0].score is None:
        sys.exit(f"The frame was not inspected: {results[0].detail}")
    return statistics.median(result.timings_ms["inspect"] for result in results)


def inspect(bench):
    model, colour_model = bench.model(), bench.quick_model(rgb=True)
    grey, rgb = (render(bench.scene(rgb=rgb, seed=2)).pixels for rgb in (False, True))
    # They take turns, so that a slow spell of the machine falls on all three.
    trials = (model, grey), (model, grey, 1), (colour_model, rgb)
    turns = [[inspection_ms(*trial) for trial in trials] for _ in range(7)]
    every, one, colour = map(statistics.median, zip(*turns, strict=True))
    print(f"mono: {every:.1f} ms on {usable_cores()} cores, {one / every:.2f} times as fast as on one")
    print(f"RGB: {colour:.1f} ms, {colour / every:.2f} times mono")


class InThisThread:
    """Stands in for the inspector's threads, so that the profiler sees their work."""

    def __init__(self, *_):
        pass

    def submit(self, job, *arguments):
        done = Future()
        done.set_result(job(*arguments))
        return done


def stages(bench, rounds=50):
    frame = render(bench.scene(seed=2)).pixels
    with mock.patch("tilewatch.support.parallel.ThreadPoolExecutor", InThisThread):
        inspector = Inspector.load(bench.model(), threads=1)
    with cProfile.Profile() as profile:
        for _ in range(rounds):
            inspector.inspect(frame)
    rows = pstats.Stats(profile).stats.items()
    ms = {(Path(file).name, name): 1000 * row[3] / rounds for (file, _, name), row in rows}
    for stage, function in STAGES.items():
        print(f"{stage}: {ms[function]:.1f} ms of one core")
    total = ms["inspector.py", "inspect"]
    print(f"all: {total:.1f} ms, of which {ms['interpreter.py', 'invoke'] / total:.0%} inside LiteRT")


def sizes(bench):
    for size in SIZES:
        model, frame = bench.quick_model(size), render(bench.scene(size, seed=2)).pixels
        ms = inspection_ms(model, frame, rounds=10)
        with Inspector.load(model) as inspector:
            tracemalloc.start()
            inspector.inspect(frame)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
        mp = frame.size / 1e6
        print(f"{mp:.0f} MP: {ms:.1f} ms, {ms / mp:.2f} ms/MP; arrays of {peak / frame.size:.2f} bytes/px")


def commands(bench):
    print(f"--help: {statistics.median(tilewatch('--help').seconds for _ in range(7)):.2f} s")
    model = bench.model()
    for suffix in (".png", ".bmp"):
        folder = bench.unseen(suffix=suffix)
        files, repeats = find_images(folder), 4
        start = time.perf_counter()
        for file in files:
            frame = read_image(file)
        decode_s = (time.perf_counter() - start) / len(files)
        possible = usable_cores() / (decode_s + inspection_ms(model, frame, threads=1) / 1000)
        reached = repeats * len(files) / tilewatch("replay", model, *[folder] * repeats).seconds
        print(f"replay of {suffix}: {reached:.1f} frames/s, {reached / possible:.0%} of {possible:.1f}")
    data = bench.unseen().parent
    report = bench.folder / "report.html"
    print(f"evaluate --report, 60 frames: {tilewatch('evaluate', model, data, '--report', report)}")
    print(f"embed, 60 frames: {tilewatch('embed', model, data / 'test', '--out', bench.folder / 'v.npy')}")


def train_400(bench):
    print(f"train, 400 frames: {bench.train('400', bench.data('400', bench.scene(), train=400))[1]}")


def script(name, *arguments):
    subprocess.run([sys.executable, Path(__file__).with_name(name), *arguments], check=True)


def station(bench):
    colour = bench.quick_model(rgb=True), bench.unseen(rgb=True, suffix=".bmp")
    script("station_speed.py", bench.model(), bench.unseen(), "--colour", *colour)


def page(bench):
    script("page_load.py", bench.model(), bench.unseen())
    script("history_search.py")


def peer(bench):
    script("versus_anomalib.py", "--model", bench.model(), "--part", bench.design)


SECTIONS = {job.__name__: job for job in (inspect, stages, sizes, commands, station, page, peer, train_400)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=SECTIONS)
    parser.add_argument("--part", default="flange")
    parser.add_argument("--work", type=Path, help="keep the frames and models here, and reuse them")
    options = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options.work or Path(scratch), options.part)
        for name in options.only:
            print(f"\n# {name}")
            SECTIONS[name](bench)


if __name__ == "__main__":
    main()
