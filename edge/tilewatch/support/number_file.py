"""One number in a file of its own, which outlives the process and can be overwritten on a full disk."""

import os
import zlib
from contextlib import suppress
from pathlib import Path

_FORMAT_VERSION = 1


def _line(number: int) -> bytes:
    """Always as long, and within one sector."""
    text = f"{_FORMAT_VERSION} {number:020}".encode()
    return b"%s %08x\n" % (text, zlib.crc32(text))


def read_number(path: Path) -> int:
    """0 if the file is missing or damaged."""
    with suppress(OSError, ValueError, IndexError), path.open("rb") as file:
        line = file.readline(100)
        if _line(number := int(line.split()[1])) == line:
            return number
    return 0


def write_number(path: Path, number: int, durable: bool = False) -> None:
    """Only a durable write survives a power cut. Raises OSError."""
    # Opened each time, since the file may have been deleted or replaced.
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT, 0o666)
    try:
        os.write(descriptor, _line(number))
        if durable:
            os.fdatasync(descriptor)
    finally:
        os.close(descriptor)
