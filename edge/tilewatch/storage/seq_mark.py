"""The highest `seq` ever given, kept outside the journal so that it outlives whatever happens to that."""

from contextlib import suppress
from pathlib import Path

from tilewatch.storage.database import StorageError
from tilewatch.support.number_file import read_number, write_number

MARK_FILE = "last-seq"


class SeqMark:
    def __init__(self, state_dir: Path) -> None:
        self._path = state_dir / MARK_FILE
        self._synced: int | None = None
        self.seq = read_number(self._path)

    def raise_to(self, seq: int) -> None:
        """From now on it survives a crash of the process. A failure is left for `sync` to report."""
        if seq > self.seq:
            self.seq = seq
            with suppress(OSError):
                write_number(self._path, seq)

    def sync(self) -> None:
        """From now on it survives a power cut. Raises StorageError."""
        if self._synced == self.seq and self._path.exists():
            return
        try:
            write_number(self._path, self.seq, durable=True)
        except OSError as error:
            raise StorageError(
                f"Cannot write {self._path}: {error.strerror}. Check free space and permissions."
            ) from None
        self._synced = self.seq
