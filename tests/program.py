"""Runs the real `tilewatch` program."""

import subprocess
import sys


def tilewatch(*arguments, typed="", status=0):
    """Its output and errors together. `typed` is what an operator types."""
    command = [sys.executable, "-m", "tilewatch", *map(str, arguments)]
    done = subprocess.run(command, input=typed, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert done.returncode == status, done.stdout
    assert "Traceback" not in done.stdout
    return done.stdout
