"""Runs the real `tilewatch` program."""

import subprocess
import sys

TILEWATCH = [sys.executable, "-m", "tilewatch"]


def tilewatch(*arguments, typed="", status=0, **options):
    """Its output and errors together. `typed` is what an operator types."""
    command = [*TILEWATCH, *map(str, arguments)]
    done = subprocess.run(
        command,
        input=typed,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=600,
        **options,
    )
    assert done.returncode == status, done.stdout
    assert "Traceback" not in done.stdout
    return done.stdout
