"""Time one 12 MP frame in tilewatch, beside anomalib's STFPM ResNet-18 in OpenVINO int8 on its 48 tiles.

The first run installs the peer in an environment of its own (about 6 GB) and exports its model; later runs
reuse both. The two take turns on the same cores. Tilewatch is timed from pixels to verdict, with every
check on. The peer is timed on tiles that are already cut, with the fastest of the settings it was tried in.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from commands import tilewatch
from tilewatch.dataset.images import read_image
from tilewatch_training.simulator import Scene, render, sets

PEER = Path(__file__).with_name("peer_stfpm.py")
REQUIREMENTS = ["anomalib[openvino]==2.9.0", "torch==2.14.1", "torchvision==0.29.1"]
# OpenVINO and NNCF send usage statistics unless they believe that they run in CI.
PEER_ENVIRONMENT = os.environ | {"CI": "true", "NNCF_CI": "1"}
TILE_PX = 512
FRAMES_PER_TURN = 10


def cut_tiles(frame):
    """The tiles, as the RGB that the peer expects. The last row moves up to stay inside the frame."""
    height, width = frame.shape
    tops, lefts = ([min(at, side - TILE_PX) for at in range(0, side, TILE_PX)] for side in (height, width))
    tiles = np.stack([frame[y : y + TILE_PX, x : x + TILE_PX] for y in tops for x in lefts])
    return np.repeat(tiles[..., None], 3, axis=-1)


def prepare_peer(home, tiles_file):
    """The peer's Python and its exported model, made if they are missing or were made with other versions."""
    python, stamp, model = home / "bin/python", home / "requirements.txt", home / "stfpm_int8.xml"
    if not stamp.exists() or stamp.read_text().split() != REQUIREMENTS:
        model.unlink(missing_ok=True)
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *REQUIREMENTS], check=True)
        stamp.write_text("\n".join(REQUIREMENTS))
    if not model.exists():
        subprocess.run([python, PEER, "export", tiles_file, model], check=True, env=PEER_ENVIRONMENT)
    return python, model


def train_default_model(scratch, part):
    print("Training a model on 40 rendered frames. Pass --model to skip this.", flush=True)
    sets.write_set(
        scratch / "set",
        sets.inspection_set(Scene(design=part), good=0, per_flaw=0, per_fault=0),
        suffix=".bmp",
    )
    model = scratch / "model.tw"
    tilewatch("train", scratch / "set", "--out", model, "--cache", scratch / "cache")
    return model


def our_ms(inspector, frame):
    start = time.perf_counter()
    result = inspector.inspect(frame)
    elapsed = time.perf_counter() - start
    if result.verdict == "undecided":
        sys.exit(f"The frame was not inspected in full ({result.detail}). Use a model of this part.")
    return elapsed * 1000


def race(inspector, frame, peer, turns):
    ours, theirs = [], []
    our_ms(inspector, frame)
    for _ in range(turns):
        print(file=peer.stdin, flush=True)
        theirs.append(float(peer.stdout.readline()))
        ours += [our_ms(inspector, frame) for _ in range(FRAMES_PER_TURN)]
    return ours, theirs


def main():
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, help="a model trained on that part, as `simulate` renders it")
    parser.add_argument("--peer", type=Path, default=cache / "tilewatch/peer", help="the peer's environment")
    parser.add_argument("--part", default="bracket")
    parser.add_argument("--frame", type=Path, help="a grey picture for --model, in place of a rendered part")
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--turns", type=int, default=10)
    options = parser.parse_args()
    cores = sorted(os.sched_getaffinity(0))[: options.cores]
    os.sched_setaffinity(0, cores)

    from tilewatch import Inspector

    frame = read_image(options.frame) if options.frame else render(Scene(seed=1, design=options.part)).pixels
    with tempfile.TemporaryDirectory() as scratch:
        tiles_file = Path(scratch, "tiles.npy")
        np.save(tiles_file, cut_tiles(frame))
        python, peer_model = prepare_peer(options.peer, tiles_file)
        inspector = Inspector.load(
            options.model or train_default_model(Path(scratch), options.part), threads=len(cores)
        )
        command = [python, PEER, "serve", tiles_file, peer_model, str(len(cores))]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, env=PEER_ENVIRONMENT, **pipes) as peer:
            about = json.loads(peer.stdout.readline() or sys.exit("The peer stopped. Its error is above."))
            ours, theirs = race(inspector, frame, peer, options.turns)
        inspector.close()

    print("Peer:", ", ".join(f"{name} {number}" for name, number in about["versions"].items()), end="; ")
    print("{} of {} convolutions run in int8. Settings tried:".format(*about["int8"]))
    for settings, ms in about["tried"].items():
        print(f"  {ms:7.0f} ms  {settings}{' (used)' if settings == about['best'] else ''}")
    size = f"{frame.shape[1]}×{frame.shape[0]}"
    print(f"\n| {size} frame, {len(cores)} cores | median ms | fastest | slowest |\n{'| --- ' * 4}|")
    for name, times in (("tilewatch", ours), ("anomalib STFPM ResNet-18, OpenVINO int8", theirs)):
        print(f"| {name} | {statistics.median(times):.1f} | {min(times):.1f} | {max(times):.1f} |")
    print(f"\nRatio of the medians: {statistics.median(theirs) / statistics.median(ours):.1f}")
    if statistics.median(theirs) > 1.25 * about["tried"][about["best"]]:
        sys.exit("The peer was much slower than in its trial, so the ratio is void. Run on a quiet machine.")


if __name__ == "__main__":
    main()
