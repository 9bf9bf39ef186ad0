"""Drives the real core through simulated lines on a virtual clock, and checks every promise.

    python benchmarks/line_simulation.py
    python benchmarks/line_simulation.py --modbus
    python benchmarks/line_simulation.py --guards

With --guards, each guard's faults are run with that guard, and then without it. It exits with 1 if a
promise was broken, or if a guard was not missed.
"""

import argparse
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from simulation.faults import kinds_for
from simulation.guards import GUARDS
from simulation.line import Line, plans
from simulation.world import BrokenPromise

TOTALS = ("triggers", "faults", "overlapping", "destroyed")


def run(plan):
    """The counts, or the promise that was broken."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        try:
            return Line(plan, Path(folder)).run()
        except BrokenPromise as broken:
            return broken


def run_lines(options):
    counts, failures, start = Counter(), 0, time.process_time()
    for plan in plans(options.seed, options.lines, options.triggers, options.faults, options.modbus):
        if isinstance(outcome := run(plan), BrokenPromise):
            print(f"\n{plan.mode.name.lower()} trigger, line seed {plan.seed}: {outcome}", flush=True)
            failures += 1
        else:
            counts += outcome
        print(f"\r{counts['triggers']} triggers", end="", file=sys.stderr)
    triggers, faults, overlapping, destroyed = (counts.pop(name, 0) for name in TOTALS)
    kinds = len(kinds_for(options.modbus))
    print(f"\n{triggers} triggers, {faults} faults of {kinds} kinds, {overlapping} of them overlapping")
    print("verdicts:", ", ".join(f"{count} {word}" for word, count in counts.most_common()))
    print(f"unsent results that a fault destroyed, all reported as lost: {destroyed}")
    print(f"{failures} of {options.lines} lines broke a promise, in {time.process_time() - start:.0f} s")
    return failures


def run_guards():
    failures = 0
    for name, guard in GUARDS.items():
        with guard.removal:
            found = run(plan := guard.plan())
        is_missed = isinstance(found, BrokenPromise) and guard.finding in str(found)
        is_enough = not isinstance(run(plan), BrokenPromise)
        failures += not (is_missed and is_enough)
        finding = str(found).partition(":")[0] if is_missed else "NOT MISSED"
        print(f"{name:48}{'holds' if is_enough else 'FAILS'}; without it: {finding}", flush=True)
    return failures


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--triggers", type=int, default=1_000_000)
    parser.add_argument("--faults", type=int, default=12_000)
    parser.add_argument("--lines", type=int, default=200, help="each with its own camera and trigger mode")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--modbus", action="store_true", help="the PLC speaks Modbus, and not MQTT")
    parser.add_argument("--guards", action="store_true")
    options = parser.parse_args()
    sys.exit(int(bool(run_guards() if options.guards else run_lines(options))))


if __name__ == "__main__":
    main()
