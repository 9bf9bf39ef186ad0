"""Every result, numbered without gaps, and how far the broker has taken them."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from sqlite3 import Connection

from tilewatch.errors import ConfigError
from tilewatch.records.review import Record
from tilewatch.storage.database import Database, StorageError
from tilewatch.storage.settings import JournalSettings

JOURNAL_FILE = "journal.db"

_SCHEMA = """
    CREATE TABLE results (seq INTEGER PRIMARY KEY, part TEXT COLLATE NOCASE, verdict TEXT, record TEXT);
    CREATE INDEX by_part ON results (part, seq, verdict);
    CREATE INDEX by_verdict ON results (verdict);
    CREATE TABLE progress (sent_seq INTEGER, replay INTEGER, writes INTEGER)
"""
# An automatic checkpoint would fall between some part's commit and its verdict. `tidy` does them instead.
_PRAGMAS = """
    PRAGMA busy_timeout = 50; PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 0;
    PRAGMA journal_size_limit = 8000000
"""
_PRUNE_AT_ONCE = 2000


class Journal:
    """Writes from one thread. While it cannot write, `problem` says why; it recovers by itself."""

    def __init__(self, state_dir: Path, settings: JournalSettings, replay: bool, after_seq: int = 0) -> None:
        """A new journal starts above `after_seq`, so that its numbers do not meet those of kept frames."""
        self.first_seq = self.last_seq = self.sent_seq = 0
        self._failure: str | None = None
        self._database = Database(state_dir / JOURNAL_FILE, _SCHEMA, _PRAGMAS)
        self._max_results, self._replay, self._after_seq = settings.max_results, replay, after_seq
        self._tidied: tuple[int, int] | None = None
        self.tidy()

    @property
    def problem(self) -> str | None:
        if not self._failure and self.last_seq - self.sent_seq >= self._max_results:
            return (
                "The journal is full of results that the broker has not taken. Check the broker and its ACL."
            )
        return self._failure

    def append(self, records: Sequence[Record]) -> int:
        """Give records their `seq` and commit them, as many as there is room for. Returns how many."""
        with suppress(StorageError), self._writing(durable=True) as connection:
            taken = records[: max(0, self._max_results - (self.last_seq - self.sent_seq))]
            for seq, record in enumerate(taken, self.last_seq + 1):
                row = (seq, record["part"], record["verdict"], json.dumps(record | {"seq": seq}))
                connection.execute("INSERT INTO results VALUES (?, ?, ?, ?)", row)
        if self._failure:
            return 0
        for record in taken:
            record["seq"] = self.last_seq = self.last_seq + 1
            self.first_seq = self.first_seq or self.last_seq
        return len(taken)

    def note_verdicts(self, in_time: Mapping[int, bool]) -> None:
        """Record, by seq, whether verdicts left in time. Where that cannot be written it stays null."""
        with suppress(StorageError), self._database.transaction() as connection:
            connection.executemany(
                "UPDATE results SET record = json_set(record, '$.verdict_in_time', json(?)) WHERE seq = ?",
                [(json.dumps(left), seq) for seq, left in in_time.items()],
            )

    def read(self, first: int, last: int, limit: int) -> list[Record]:
        statement = "SELECT record FROM results WHERE seq BETWEEN ? AND ? ORDER BY seq LIMIT ?"
        try:
            return [json.loads(text) for [text] in self._database.query(statement, first, last, limit)]
        except StorageError as error:
            self._failure = str(error)
            return []

    def tidy(self) -> None:
        """Store `sent_seq`, prune what was sent, and see whether a failure has passed. Call between parts."""
        if not self._failure and self._tidied == (self.last_seq, self.sent_seq):
            return
        with suppress(StorageError):
            with self._writing(durable=False) as connection:
                surplus = min(self.sent_seq, self.last_seq - self._max_results)
                prune_to = min(surplus, self.first_seq + _PRUNE_AT_ONCE)
                connection.execute("DELETE FROM results WHERE seq <= ?", [prune_to])
                connection.execute("UPDATE progress SET sent_seq = ?, writes = writes + 1", [self.sent_seq])
                self._take_stock(connection)
            self._database.query("PRAGMA wal_checkpoint(PASSIVE)")
            self._tidied = (self.last_seq, self.sent_seq) if prune_to == surplus else None

    def close(self) -> None:
        self.tidy()
        self._database.close()

    @contextmanager
    def _writing(self, durable: bool) -> Iterator[Connection]:
        try:
            with self._database.transaction(durable) as connection:
                self._take_stock(connection)
                yield connection
        except StorageError as error:
            self._failure = str(error)
            raise
        self._failure = None

    def _take_stock(self, connection: Connection) -> None:
        """Read the numbers from the file, since a commit that failed may still have reached it."""
        progress = connection.execute("SELECT sent_seq, replay FROM progress").fetchone()
        if not progress:
            progress = (self._after_seq, self._replay)
            connection.execute("INSERT INTO progress VALUES (?, ?, 0)", progress)
        if progress[1] != self._replay:
            raise ConfigError(
                f"{self._database.path} holds the results of a {'replay' if progress[1] else 'camera'}. "
                "Give this station a `state_dir` of its own, so that real and replayed results never mix."
            )
        ends = "SELECT (SELECT min(seq) FROM results), (SELECT max(seq) FROM results)"
        first, last = connection.execute(ends).fetchone()
        self.sent_seq = max(self.sent_seq, progress[0])
        self.first_seq, self.last_seq = first or 0, last or self.sent_seq
