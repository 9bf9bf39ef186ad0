"""Runs parts through a station while seeded faults strike it, and checks every promise of the handshake.

    tilewatch simulate parts --size 1024x768 && tilewatch train parts --out parts.tw
    python benchmarks/fault_campaign.py parts.tw parts

It exits with 1 if a promise was broken.
"""

import argparse
import math
import random
import shutil
import statistics
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from line_bench import compile_library, simulated_line, wait_for
from line_faults import Faults, kinds_for
from tilewatch import Inspector
from tilewatch.dataset.images import read_image
from tilewatch.dataset.manifest import MANIFEST_NAME, read_manifest
from tilewatch.records import Reason

TIMING = {"deadline_ms": 500, "window_ms": 80}
PLC_DEADLINE_S = 0.7
PULSE_AFTER_S = 0.015
PAUSE_WHEN_UNDECIDED_S = 0.1
# The daemon is killed only in this share of the faults, so that one process lives through all the rest.
RESTARTING_SHARE = 0.35
LEAST_DISTANCE = 0.2
OK, UNDECIDED = 1, 3


@dataclass(frozen=True)
class Part:
    scene: Path
    defective: bool
    marks: tuple[float, ...]


def marks_of(record):
    """What tells the parts apart in a result, through the camera's noise."""
    return math.log(record["score"]), *record["lighting"].values()


def prepare_parts(model, data, camera):
    """Frames that the model judges rightly, each with marks that show what a verdict came from."""
    parts = []
    with Inspector.load(model) as inspector:
        for row in read_manifest(data / MANIFEST_NAME):
            if row.split != "train":
                result = inspector.inspect(pixels := read_image(data / row.file))
                if result.verdict == ("reject" if row.defective else "ok") and not 0.8 < result.score < 1.25:
                    marks = marks_of(result.to_record())
                    if all(math.dist(marks, part.marks) > LEAST_DISTANCE for part in parts):
                        parts.append(Part(camera.prepare(pixels), row.defective, marks))
    return parts


class Plc:
    """Keeps each part in view until its verdict or the PLC's own deadline, and never stops for a fault."""

    def __init__(self, line, parts, faults, seed):
        self.sent, self.unanswered, self.decided = [], 0, 0
        self.is_cut_off = self.should_stop = False
        self.parts, self._line, self._faults, self._random = parts, line, faults, random.Random(seed)

    def run(self):
        while not self.should_stop:
            part, name = self._random.choice(self.parts), f"P{len(self.sent)}"
            self.sent.append(part)
            self._line.camera.show(part.scene)
            was_cut_off, verdict = self.is_cut_off, self._line.plant.trigger(name)
            self._faults.last_trigger = {"part": name, "n": self._line.plant.last_n}
            if self._line.station.settings["camera"].get("trigger") == "hardware":
                time.sleep(PULSE_AFTER_S)
                self._line.camera.pulse()
            try:
                if verdict(PLC_DEADLINE_S)["code"] == UNDECIDED:
                    time.sleep(PAUSE_WHEN_UNDECIDED_S)
                else:
                    self.decided += 1
            except TimeoutError:
                self.unanswered += not (was_cut_off or self.is_cut_off)

    def wait_for_decided(self, count):
        target = self.decided + count
        wait_for(lambda: self.decided >= target, timeout_s=30 + count)


def plan_faults(every_kind, count, rng):
    """Every kind equally often, in random order, but with the daemon's deaths early."""
    kinds = [every_kind[number % len(every_kind)] for number in range(count)]
    deaths = [kind for kind in kinds if kind in Faults.OF_DAEMON]
    plan = [kind for kind in kinds if kind not in deaths]
    rng.shuffle(plan)
    for kind in deaths:
        plan.insert(rng.randint(0, max(0, int(RESTARTING_SHARE * count) - len(deaths))), kind)
    return plan


def strike(line, plc, faults, plan, triggers, rng):
    """Returns the camera's times to recover, and the memory after each fault since the last restart."""
    recoveries_s, memory = [], []
    last_restart = max((number for number, kind in enumerate(plan) if kind in Faults.OF_DAEMON), default=-1)
    for number, kind in enumerate(plan):
        wait_for(lambda n=number: len(plc.sent) >= triggers * (n + 0.5) / len(plan), timeout_s=600)
        time.sleep(rng.uniform(0, 0.03))
        plc.is_cut_off, since = kind in faults.of_connection, len(line.plant.heard["status"])
        if number == last_restart:
            # The long life is spent with the quicker trigger.
            line.station.kill()
            line.station.start(camera={"trigger": line.protocol})
        else:
            getattr(faults, kind)()
        mended = time.monotonic()
        if kind in Faults.OF_CAMERA:
            lost = line.plant.expect("status", since=since, state="fault")["arrived"]
            back = line.plant.expect("status", lambda s, lost=lost: s["arrived"] > lost, since, state="ready")
            recoveries_s.append(back["arrived"] - mended)
        plc.wait_for_decided(5)
        plc.is_cut_off = False
        if number >= last_restart:
            memory.append(sum(process.memory_info().rss for process in line.station.processes()) / 1e6)
        print(f"\r{number + 1} faults, {len(plc.sent)} triggers", end="", file=sys.stderr)
    wait_for(lambda: len(plc.sent) >= triggers, timeout_s=600)
    return recoveries_s, memory


def reported_lost(plant):
    runs = {tuple(run) for status in plant.heard["status"] for run in status.get("lost", ())}
    return {seq for first, last in runs for seq in range(first, last + 1)}


def fetch_missing(plant):
    """Do as an MES should: compare with `status`, and ask again for the gaps. Returns how many there were."""
    last = plant.status(lambda status: status.get("sent_seq", -1) == status.get("last_seq"))["last_seq"]
    missing = sorted(
        set(range(1, last + 1)) - {result["seq"] for result in plant.heard["result"]} - reported_lost(plant)
    )
    for seq in missing:
        since = len(plant.heard["result"])
        plant.command("resend", from_seq=seq, to_seq=seq)
        with suppress(TimeoutError):
            plant.expect("result", since=since, timeout_s=5, seq=seq)
    return len(missing)


def broken_promises(line, plc, records):
    """`records` are all that the journal has ever held, by seq."""
    plant = line.plant
    verdicts, journal, lost = plant.heard["verdict"], records.values(), reported_lost(plant)
    at_mes = {(result["seq"], result["part"], result["verdict"]) for result in plant.heard["result"]}
    answers = [verdict for verdict in verdicts if verdict["reason"] != Reason.REPEATED_TRIGGER]
    # A restored Modbus station skips numbers that the PLC may have seen.
    skipped = lost - records.keys() if line.protocol == "modbus" else set()
    numbered = [verdict["seq"] for verdict in verdicts if verdict["seq"]]

    def seen_in(record):
        return min(plc.parts, key=lambda part: math.dist(part.marks, marks_of(record)))

    def part_of(message):
        return plc.sent[int(message["part"][1:])]

    def is_misfiled(verdict):
        record = records.get(verdict["seq"])
        if not record:
            return verdict["code"] != UNDECIDED or verdict["seq"] != 0
        return (record["part"], record["n"]) != (verdict["part"], verdict["n"])

    return {
        "OK for a defective part": sum(v["code"] == OK and part_of(v).defective for v in verdicts),
        "decided from another part's frame": sum(
            r["verdict"] != "undecided" and seen_in(r) != part_of(r) for r in journal
        ),
        "verdict under the wrong id, or not journalled": sum(map(is_misfiled, verdicts)),
        "second verdict for a trigger": len(answers) - len({verdict["n"] for verdict in answers}),
        "seq given twice": len(numbered) - len(set(numbered)),
        "no verdict in time, though connected": plc.unanswered,
        "gap in the journal's numbers": max(records) - len(records) - len(skipped),
        "result missing at the MES, and not reported lost": sum(
            (r["seq"], r["part"], r["verdict"]) not in at_mes and r["seq"] not in lost for r in journal
        ),
    }


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model", type=Path)
    parser.add_argument("data", type=Path, help="a data set with a manifest")
    parser.add_argument("--triggers", type=int, default=10_000)
    parser.add_argument("--faults", type=int, default=224)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--modbus", action="store_true", help="the PLC speaks Modbus, and not MQTT")
    options = parser.parse_args()
    protocol = "modbus" if options.modbus else "mqtt"
    rng, start = random.Random(options.seed), time.monotonic()
    plan = plan_faults(kinds_for(protocol), options.faults, rng)

    with simulated_line(options.model, protocol=protocol) as line, ThreadPoolExecutor(1) as pool:
        model = Path(shutil.copy(options.model, line.folder / "model.tw"))
        faults = Faults(line, model, rng)
        plc = Plc(line, prepare_parts(model, options.data, line.camera), faults, options.seed)
        line.station.use_own_clock(compile_library("clock_step", line.folder))
        line.station.start(model=model, timing=TIMING, recording={"quota_gb": 0.05})
        line.plant.status(state="ready")
        running = pool.submit(plc.run)
        try:
            recoveries_s, memory = strike(line, plc, faults, plan, options.triggers, rng)
        except TimeoutError:
            print(line.station.log.read_text()[-3000:], file=sys.stderr)
            raise
        finally:
            plc.should_stop = True
        running.result()
        asked_again = fetch_missing(line.plant)
        records = faults.archive | {record["seq"]: record for record in line.station.journal()}
        broken = broken_promises(line, plc, records)
        never_came = len(records.keys() - {result["seq"] for result in line.plant.heard["result"]})
        broken["traceback in the log"] = line.station.log.read_text().count("Traceback")
        reasons = Counter(
            Reason(v["reason"]).word if v["reason"] else "ok" for v in line.plant.heard["verdict"]
        )

    # The first quarter of the last life is the warm-up.
    quarter = max(1, len(memory) // 4)
    warm, last = statistics.median(memory[quarter : 2 * quarter]), statistics.median(memory[-quarter:])
    broken["camera back later than 5 s"] = sum(seconds > 5 for seconds in recoveries_s)
    broken["memory grown by over 5%"] = int(last > 1.05 * warm)
    took_s, typical_s = time.monotonic() - start, statistics.median(recoveries_s)
    print(f"\n{len(plc.sent)} triggers, {len(plan)} faults of {len(set(plan))} kinds, {took_s:.0f} s")
    print(f"{len(plc.parts)} different parts, {sum(part.defective for part in plc.parts)} of them defective")
    print("verdicts:", ", ".join(f"{count} {word}" for word, count in reasons.most_common()))
    print(f"results that the MES had to ask for again: {asked_again}")
    print(f"results that a fault destroyed before the MES had them: {never_came}")
    print(f"camera back to ready: median {typical_s:.1f} s, worst {max(recoveries_s):.1f} s")
    print(f"resident memory over the last {len(memory)} faults: {warm:.0f} MB, then {last:.0f} MB")
    for promise, count in broken.items():
        print(f"{count:6}  {promise}")
    sys.exit(int(any(broken.values())))


if __name__ == "__main__":
    main()
