"""Runs `tilewatch` as users do, and measures it."""

import subprocess
import sys
import time
from contextlib import suppress
from typing import NamedTuple

import psutil


class Cost(NamedTuple):
    seconds: float
    peak_gb: float
    """Of all its processes together."""

    def __str__(self):
        return f"{self.seconds:.0f} s, {self.peak_gb:.2f} GB"


def tilewatch(*arguments):
    command = [sys.executable, "-m", "tilewatch", *map(str, arguments)]
    start, peak = time.monotonic(), 0
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            time.sleep(min(0.2, (time.monotonic() - start) / 50))
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return Cost(time.monotonic() - start, peak / 1e9)
