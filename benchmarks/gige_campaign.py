"""Runs 12 MP parts over GigE Vision through a vendor's producer, with lost packets, an unplug and a kill -9.

    tilewatch simulate parts && tilewatch train parts --out parts.tw
    TILEWATCH_GIGE_PRODUCER=vendor.cti python benchmarks/gige_campaign.py parts.tw      # as root

It exits with 1 after a wrong verdict or a slow recovery.
"""

import argparse
import sys
from pathlib import Path

import numpy as np

from line_bench import OK, REJECT, Campaign, gige_line
from tilewatch import Inspector
from tilewatch_training.simulator import Flaw, Scene, render

PARTS = 8
READY_WITHIN_S = 10
CLEAR_OF_THE_LIMIT = 0.1


def clear_parts(model):
    """Good and scratched parts that the model judges rightly, whatever the camera's noise."""
    with Inspector.load(model) as inspector:
        for number in range(PARTS):
            flaws = (Flaw("scratch"),) * (number % 2)
            pixels = render(Scene(seed=1000 + number, flaws=flaws)).pixels
            result = inspector.inspect(pixels)
            if result.verdict == ("reject" if flaws else "ok") and abs(result.score - 1) > CLEAR_OF_THE_LIMIT:
                yield pixels, REJECT if flaws else OK


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model", type=Path)
    parser.add_argument("--triggers", type=int, default=1000)
    parser.add_argument("--mtu", type=int, default=9000)
    options = parser.parse_args()
    parts = list(clear_parts(options.model))
    if {code for _, code in parts} != {OK, REJECT}:
        sys.exit("The model does not tell these parts apart. Train it on the simulator's default part.")
    with gige_line(options.model, parts[0][0], options.mtu) as line:
        line.station.start()
        line.plant.status(state="ready")
        outcome = Campaign(line.network, line.camera, line.station, line.plant, parts).run(options.triggers)
        print(f"{len(parts)} parts, in packets of {line.camera.packet_size} bytes")
        print(f"Packets resent: {line.camera.stream.packets_resent}")
    for stretch, counts in outcome.verdicts.items():
        print(f"{stretch}: {dict(counts)}")
    for stretch, times_ms in outcome.times_ms.items():
        median, slow = np.percentile(times_ms, [50, 99])
        print(f"Trigger to verdict, {stretch}: median {median:.0f} ms, 99th percentile {slow:.0f} ms")
    for fault, seconds in outcome.recovery_s.items():
        print(f"Ready after {fault}: {seconds:.1f} s")
    sys.exit(bool(outcome.wrong) or max(outcome.recovery_s.values()) >= READY_WITHIN_S)


if __name__ == "__main__":
    main()
