"""Times searches of a journal with a million results, through the page's HTTP interface.

python benchmarks/history_search.py
"""

import argparse
import json
import random
import statistics
import time
from urllib.request import urlopen

from line_bench import simulated_line, wait_for
from tilewatch.records import Defect, FrameResult, ModelId, Reason, Verdict
from tilewatch.records.parts import PartResult, Trigger
from tilewatch.storage.journal import Journal
from tilewatch.storage.settings import JournalSettings

BATCH = 10_000
REPEATS = 5


def fill(state_dir, count):
    """Serial ids, every tenth part on a carrier whose id repeats, and 2% rejects. Nothing is undecided."""
    rng, model = random.Random(0), ModelId("bracket", "0" * 64)
    lighting = dict.fromkeys(("level", "saturation", "direction", "focus"), 0.123)
    good = FrameResult(Verdict.OK, None, score=0.5, lighting=lighting, model=model)
    bad = FrameResult(
        Verdict.REJECT, Reason.DEFECT, None, 3.0, (Defect(1, 2, 3, 4, 3.0),), lighting, model=model
    )
    state_dir.mkdir()
    journal = Journal(state_dir, JournalSettings(max_results=count), replay=False, consumers=["mqtt"])
    for start in range(0, count, BATCH):
        parts = (
            f"SN{n:08}" if n % 10 else f"CARRIER-{n % 70}" for n in range(start, min(count, start + BATCH))
        )
        found = (bad if rng.random() < 0.02 else good for _ in range(BATCH))
        journal.append(
            [PartResult(f, Trigger(part), "line1", "default") for f, part in zip(found, parts, strict=False)]
        )
        journal.cursors["mqtt"] = journal.last_seq
        journal.tidy()
    journal.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=int, default=1_000_000)
    count = parser.parse_args().results
    searches = {
        "the latest": "",
        "one old part": "part=SN00000017",
        "an id that repeats": "part=carrier-10",
        "a prefix of most ids": "part=SN",
        "a later page of those": f"part=SN&after={count // 2 + 2}",
        "no such part": "part=X",
        "rejects": "verdict=reject",
        "a prefix of most ids, with a verdict that none has": "part=SN&verdict=undecided",
    }
    # The page is served even while there is no model.
    with simulated_line("none.tw") as line:
        fill(line.station.state_dir, count)
        print(f"{count} results take {(line.station.state_dir / 'journal.db').stat().st_size / 1e6:.0f} MB")
        line.station.start()
        wait_for(lambda: "operator page is at" in line.station.log.read_text())
        time.sleep(2)
        for name, query in searches.items():
            times_ms = []
            for _ in range(REPEATS):
                start = time.perf_counter()
                with urlopen(f"{line.station.url}api/results?{query}") as response:
                    rows = json.load(response)
                times_ms.append(1000 * (time.perf_counter() - start))
            median, worst = statistics.median(times_ms), max(times_ms)
            print(f"median {median:5.1f} ms, worst {worst:5.1f} ms, {len(rows):2} rows: {name}")


if __name__ == "__main__":
    main()
