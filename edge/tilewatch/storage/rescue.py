"""Sets a damaged journal aside, and reads from it what can still be read."""

import itertools
import sqlite3
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from tilewatch.records.parts import PartResult
from tilewatch.storage.database import StorageError
from tilewatch.storage.journal_file import JOURNAL_FILE, from_row

_ASIDE = "journal-damaged-{}.db"
_UNREADABLE = (sqlite3.Error, UnicodeDecodeError)


class Survey(NamedTuple):
    first: int
    last: int
    cursors: list[tuple[bytes, int]]
    absent: list[tuple[bytes, int, int]]


class Rescue:
    """Never changes or deletes a file that it has set aside."""

    def __init__(self, state_dir: Path) -> None:
        self._folder = state_dir
        self._sources: list[sqlite3.Connection] = []

    def set_aside(self) -> Path | None:
        """Clear the journal's name. Returns the file's new one, if there was a file."""
        names = (self._folder / _ASIDE.format(number) for number in itertools.count(1))
        aside = next(name for name in names if not any(self._folder.glob(f"{name.name}*")))
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            for suffix in ("", "-wal", "-shm"):
                with suppress(FileNotFoundError):
                    (self._folder / f"{JOURNAL_FILE}{suffix}").rename(f"{aside}{suffix}")
        except OSError as error:
            raise StorageError(
                f"Cannot move {self._folder / JOURNAL_FILE} aside: {error.strerror}. Check the permissions."
            ) from None
        self._open(aside)
        return aside if aside.exists() else None

    def read_from(self, connection: sqlite3.Connection | None) -> None:
        """A connection that was open before still sees a file that has been deleted."""
        self._sources += [connection] if connection else []

    def resume(self) -> None:
        """After a restart, go on with whatever was set aside before."""
        for path in sorted(self._folder.glob(_ASIDE.format("*"))):
            self._open(path)

    @property
    def can_read(self) -> bool:
        return any(self._ask(source, "SELECT * FROM results LIMIT 0") is not None for source in self._sources)

    def survey(self) -> Survey:
        """What the file that was last set aside says of itself."""

        def ask(statement: str) -> list[Any]:
            return [row for source in self._sources[-1:] for row in self._ask(source, statement) or ()]

        # A table's last page may be the bad one. The index has every number too.
        ends = [
            seq
            for end, table in itertools.product(("min", "max"), ("results", "results INDEXED BY by_verdict"))
            for [seq] in ask(f"SELECT {end}(seq) FROM {table}")
            if isinstance(seq, int)
        ]
        cursors = ask("SELECT consumer, seq FROM cursors") or ask("SELECT 'mqtt', sent_seq FROM progress")
        return Survey(
            first=min(ends, default=0),
            last=max(ends, default=0),
            cursors=[row for row in cursors if tuple(map(type, row)) == (bytes, int)],
            absent=[row for row in ask("SELECT * FROM absent") if tuple(map(type, row)) == (bytes, int, int)],
        )

    def results(self, seqs: range) -> list[PartResult]:
        found: dict[int, PartResult] = {}
        # One at a time, so that a bad page costs only its own rows.
        for source, seq in itertools.product(reversed(self._sources), seqs):
            if seq not in found:
                for row in self._ask(source, "SELECT * FROM results WHERE seq = ?", seq) or ():
                    if (result := from_row(*row)) and result.seq == seq:
                        found[seq] = result
        return list(found.values())

    def close(self) -> None:
        for source in self._sources:
            source.close()
        self._sources.clear()

    @staticmethod
    def _ask(source: sqlite3.Connection, statement: str, *values: object) -> list[Any] | None:
        try:
            return source.execute(statement, values).fetchall()
        except _UNREADABLE:
            return None

    def _open(self, path: Path) -> None:
        with suppress(*_UNREADABLE):
            source = sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True, check_same_thread=False)
            source.text_factory = bytes
            self._sources.append(source)
            # Else SQLite reads nothing of a file that has been cut short.
            source.execute("PRAGMA writable_schema = ON")
