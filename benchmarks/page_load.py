"""How much three open pages and the recording add to the time from trigger to verdict, at 10 parts a second.

    python benchmarks/page_load.py MODEL FRAMES

The pages are in Chromium, on the station's own cores. Every frame that is not OK is recorded.
"""

import argparse
from contextlib import ExitStack

import numpy as np
from playwright.sync_api import expect, sync_playwright

from line_bench import CHROMIUM, simulated_line, time_parts
from station_speed import WARM_UP_PARTS, prepare

PAGES = 3


def open_pages(stack, url):
    playwright = stack.enter_context(sync_playwright())
    browser = stack.enter_context(playwright.chromium.launch(executable_path=CHROMIUM))
    pages = [browser.new_page() for _ in range(PAGES)]
    for page in pages:
        page.goto(url)
        expect(page.locator("#state")).to_have_text("READY")
    return pages


def block(line, scenes, parts, is_loaded):
    line.station.start(recording={"keep": "sample" if is_loaded else "none", "quota_gb": 1})
    line.plant.status(state="ready")
    with ExitStack() as stack:
        pages = open_pages(stack, line.station.url) if is_loaded else []
        time_parts(line, scenes, 4 * WARM_UP_PARTS)
        times_ms, records = time_parts(line, scenes, parts)
        for page in pages:
            expect(page.locator("#caption")).to_contain_text(records[-1]["part"])
    if is_loaded:
        not_ok = sum(record["verdict"] != "ok" for record in records)
        not_kept = line.plant.status()["recording"]["not_kept"]
        print(f"{not_ok} of {parts} parts were not OK, and {not_kept} frames could not be kept")
    line.station.stop()
    return times_ms


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model")
    parser.add_argument("frames")
    parser.add_argument("--parts", type=int, default=300, help="in each of four blocks")
    options = parser.parse_args()

    times_ms = {False: [], True: []}
    with simulated_line(options.model) as line:
        scenes = prepare(line, options.frames, "Mono8")
        for is_loaded in (False, True, True, False):
            times_ms[is_loaded] += block(line, scenes, options.parts, is_loaded)
    (bare_median, bare_p99), (median, p99) = (np.percentile(times, [50, 99]) for times in times_ms.values())
    print(f"no page, no recording: median {bare_median:.1f} ms, p99 {bare_p99:.1f} ms")
    print(
        f"{PAGES} pages and recording: median {median:.1f} ms, p99 {p99:.1f} ms ({p99 / bare_p99 - 1:+.0%})"
    )


if __name__ == "__main__":
    main()
