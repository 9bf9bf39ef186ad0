"""What Modbus adds to a verdict, against MQTT. Two stations take parts in turn, so both meet the same load.

    python benchmarks/modbus_speed.py MODEL FRAMES

The PLC polls each millisecond. It exits with 1 if Modbus adds 5 ms or more to the median.
"""

import argparse
import sys

import numpy as np

from line_bench import simulated_line, time_parts
from station_speed import WARM_UP_PARTS, prepare, start

LIMIT_MS = 5
POLL_S = 0.001
PARTS_A_TURN = 5


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model")
    parser.add_argument("frames")
    parser.add_argument("--parts", type=int, default=300, help="for each protocol")
    options = parser.parse_args()

    with simulated_line(options.model) as mqtt, simulated_line(options.model, protocol="modbus") as modbus:
        modbus.plant.poll_s = POLL_S
        times_ms = {"mqtt": [], "modbus": []}
        for line in (mqtt, modbus):
            line.scenes = prepare(line, options.frames, "Mono8")
            start(line)
            time_parts(line, line.scenes, WARM_UP_PARTS)
        for line in (mqtt, modbus) * (options.parts // PARTS_A_TURN):
            for seen_ms, record in zip(*time_parts(line, line.scenes, PARTS_A_TURN), strict=True):
                times_ms[line.protocol].append((seen_ms, seen_ms - record["timings_ms"]["total"]))

    for protocol, pairs in times_ms.items():
        (median, outside), (p99, outside_p99) = np.percentile(pairs, [50, 99], axis=0)
        print(
            f"{protocol}: trigger to verdict, median {median:.1f} ms, p99 {p99:.1f} ms; "
            f"for the journal and the protocol, median {outside:.1f} ms, p99 {outside_p99:.1f} ms"
        )
    added_ms = np.median(times_ms["modbus"], axis=0)[0] - np.median(times_ms["mqtt"], axis=0)[0]
    print(f"Modbus adds {added_ms:.1f} ms to the median")
    sys.exit(int(added_ms >= LIMIT_MS))


if __name__ == "__main__":
    main()
