"""The highest `seq` ever given, kept outside the journal so that it outlives whatever happens to that."""

import os
import zlib
from contextlib import suppress
from pathlib import Path

from tilewatch.storage.database import StorageError

MARK_FILE = "last-seq"
_FORMAT_VERSION = 1


def _line(seq: int) -> bytes:
    """Always as long, and within one sector, so that it can be overwritten in place on a full disk."""
    text = f"{_FORMAT_VERSION} {seq:020}".encode()
    return b"%s %08x\n" % (text, zlib.crc32(text))


class SeqMark:
    def __init__(self, state_dir: Path) -> None:
        self.seq = 0
        self._path = state_dir / MARK_FILE
        self._synced: int | None = None
        with suppress(OSError, ValueError, IndexError), self._path.open("rb") as file:
            line = file.readline(100)
            self.seq = seq if _line(seq := int(line.split()[1])) == line else 0

    def raise_to(self, seq: int) -> None:
        """From now on it survives a crash of the process. A failure is left for `sync` to report."""
        if seq > self.seq:
            self.seq = seq
            with suppress(OSError):
                self._write(durable=False)

    def sync(self) -> None:
        """From now on it survives a power cut. Raises StorageError."""
        if self._synced == self.seq and self._path.exists():
            return
        try:
            self._write(durable=True)
        except OSError as error:
            raise StorageError(
                f"Cannot write {self._path}: {error.strerror}. Check free space and permissions."
            ) from None
        self._synced = self.seq

    def _write(self, durable: bool) -> None:
        # Opened each time, since the file may have been deleted or replaced.
        descriptor = os.open(self._path, os.O_WRONLY | os.O_CREAT, 0o666)
        try:
            os.write(descriptor, _line(self.seq))
            if durable:
                os.fdatasync(descriptor)
        finally:
            os.close(descriptor)
