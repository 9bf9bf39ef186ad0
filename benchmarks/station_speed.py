"""Times a whole station, as a PLC sees it: through harvesters and mosquitto, with default settings.

    python benchmarks/station_speed.py MODEL FRAMES [--colour MODEL FRAMES]

FRAMES is a folder of grey frames that the model was not trained on. --colour adds a colour model and its
frames, for the Bayer and RGB formats.
"""

import argparse
import time
from pathlib import Path

import numpy as np

from line_bench import simulated_line, time_parts
from tilewatch.dataset.images import find_images, read_image

GREY_FORMATS = ("Mono12", "Mono12p", "Mono12Packed")
COLOUR_FORMATS = ("BayerRG8", "RGB8")
SCENES = 6
WARM_UP_PARTS = 5
FREE_RUN_FPS = 25


def prepare(line, folder, pixel_format):
    paths = find_images(Path(folder))
    chosen = paths[:: max(1, len(paths) // SCENES)][:SCENES]
    return [line.camera.prepare(read_image(path), pixel_format) for path in chosen]


def start(line, **camera):
    """Returns the seconds from starting the process to `ready`."""
    began = time.monotonic()
    line.station.start(camera=camera)
    return line.plant.status(state="ready")["arrived"] - began


def triggered(line, scenes, parts):
    """Milliseconds from trigger to verdict, and for the inspection alone."""
    time_parts(line, scenes, WARM_UP_PARTS)
    times_ms, records = time_parts(line, scenes, parts)
    return np.array(times_ms), np.array([record["timings_ms"]["inspect"] for record in records])


def memory_mb(station):
    """Shared pages count once in the proportional size, and once for each process in the resident size."""
    sizes = [process.memory_full_info() for process in station.processes()]
    return sum(size.pss for size in sizes) / 1e6, sum(size.rss for size in sizes) / 1e6


def idle_percent(station, seconds):
    def used_s():
        return sum(sum(process.cpu_times()[:2]) for process in station.processes())

    time.sleep(2)
    before = used_s()
    time.sleep(seconds)
    return 100 * (used_s() - before) / seconds


def free_run(line, scenes, seconds):
    start(line, trigger="free", features={"AcquisitionFrameRate": FREE_RUN_FPS})
    time.sleep(1)
    first = line.plant.status()
    for step in range(seconds * 4):
        line.camera.show(scenes[step % len(scenes)])
        time.sleep(0.25)
    last = line.plant.status()
    records = [r for r in line.station.journal() if first["last_seq"] < r["seq"] <= last["last_seq"]]
    inspected = sum(record["score"] is not None for record in records)
    dropped = last["counts"]["dropped_frames"] - first["counts"]["dropped_frames"]
    per_second = inspected / (last["arrived"] - first["arrived"])
    print(
        f"free run: {per_second:.1f} frames/s inspected of {FREE_RUN_FPS}, "
        f"{dropped} dropped, {len(records) - inspected} not inspected, "
        f"{last['recording']['not_kept'] - first['recording']['not_kept']} not recorded"
    )
    print("memory in free run: {:.0f} MB proportional, {:.0f} MB resident".format(*memory_mb(line.station)))


def mono(options):
    """Returns the median milliseconds from trigger to verdict."""
    with simulated_line(options.model) as line:
        scenes = prepare(line, options.frames, "Mono8")
        ready_s = []
        for trigger in ("mqtt", "hardware", "mqtt"):
            line.station.kill()
            ready_s.append(start(line, trigger=trigger))
            if len(ready_s) > 1:
                percent = idle_percent(line.station, options.seconds / 2)
                print(f"idle, {trigger} trigger: {percent:.1f}% of one core")
        print(f"ready after start: {', '.join(f'{seconds:.2f}' for seconds in ready_s)} s")
        total, inspect = triggered(line, scenes, options.parts)
        p99 = np.percentile(total, 99)
        print(
            f"trigger to verdict, {options.parts} parts: median {np.median(total):.1f} ms, p99 {p99:.1f} ms, "
            f"{p99 / np.median(inspect):.2f} times the median inspection of {np.median(inspect):.1f} ms"
        )
        print("memory: {:.0f} MB proportional, {:.0f} MB resident".format(*memory_mb(line.station)))
        line.station.stop()
        free_run(line, scenes, options.seconds)
    return np.median(total)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model")
    parser.add_argument("frames")
    parser.add_argument("--colour", nargs=2, metavar=("MODEL", "FRAMES"))
    parser.add_argument("--parts", type=int, default=500)
    parser.add_argument("--seconds", type=int, default=20, help="of free run")
    options = parser.parse_args()

    mono_ms = mono(options)
    trials = dict.fromkeys(GREY_FORMATS, (options.model, options.frames))
    trials |= dict.fromkeys(COLOUR_FORMATS if options.colour else (), options.colour)
    for pixel_format, (model, frames) in trials.items():
        with simulated_line(model) as line:
            scenes = prepare(line, frames, pixel_format)
            start(line, pixel_format=pixel_format)
            total, inspect = triggered(line, scenes, max(10, options.parts // 10))
            median = np.median(total)
            print(
                f"{pixel_format}: median {median:.1f} ms to verdict, {median / mono_ms:.2f} "
                f"times Mono8; inspection {np.median(inspect):.1f} ms; {memory_mb(line.station)[0]:.0f} MB"
            )


if __name__ == "__main__":
    main()
