"""Every result, under a `seq` that never comes twice, and how far each consumer has taken them."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from sqlite3 import Connection
from typing import TypeVar

from tilewatch.records.parts import PartResult
from tilewatch.storage.database import Damaged, Database, StorageError
from tilewatch.storage.journal_file import (
    ENDS,
    FORMATS,
    INSERT,
    JOURNAL_FILE,
    REPLACE,
    check_kind,
    from_row,
    to_row,
)
from tilewatch.storage.ledger import Ledger
from tilewatch.storage.rescue import Rescue
from tilewatch.storage.seq_mark import SeqMark
from tilewatch.storage.settings import JournalSettings

T = TypeVar("T")

# An automatic checkpoint would fall between some part's commit and its verdict. `tidy` does them instead.
_PRAGMAS = """
    PRAGMA busy_timeout = 50; PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 0;
    PRAGMA journal_size_limit = 8000000
"""
_PRUNE_AT_ONCE = 2000
_RESCUE_AT_ONCE = 250
_LOSSES = "Results have been lost. `lost` in the status has their numbers."
_FULL = "The journal is full of results that the broker has not taken. Check the broker and its ACL."


class Journal:
    """Writes from one thread. While it cannot write, `problem` says why; it recovers by itself.

    A file that is damaged, deleted or overwritten gives way to a new one, into which its results are
    copied a few at a time. Those that cannot be read are `lost`.
    """

    def __init__(
        self,
        state_dir: Path,
        settings: JournalSettings,
        replay: bool,
        consumers: Iterable[str],
        after_seq: int = 0,
    ) -> None:
        """New results are numbered above `after_seq`, too."""
        self.generation = 0
        """Counts up when a new file takes the journal's place."""
        self._database = Database(state_dir / JOURNAL_FILE, FORMATS, "rwc", _PRAGMAS)
        self._log = state_dir / f"{JOURNAL_FILE}-wal"
        self._mark, self._rescue = SeqMark(state_dir), Rescue(state_dir)
        self._ledger = Ledger(consumers, max(self._mark.seq, after_seq))
        self._max_results, self._replay = settings.max_results, replay
        self._failure: str | None = None
        self._mishap: str | None = None
        self._has_ledger = self._is_on_trial = False
        """A new file is on trial until its first write, lest a lasting fault make one each second."""
        self._stamp: object = None
        self._tidied: object = None
        self.tidy()

    @property
    def first_seq(self) -> int:
        return self._ledger.first_seq

    @property
    def last_seq(self) -> int:
        return self._ledger.last_seq

    @property
    def cursors(self) -> dict[str, int]:
        """The last `seq` that each consumer has taken. The caller moves them."""
        return self._ledger.cursors

    @property
    def sent_seq(self) -> int:
        """Every consumer has taken the results up to here."""
        return self._ledger.sent_seq

    @property
    def lost(self) -> Sequence[range]:
        return self._ledger.lost.runs

    @property
    def problem(self) -> str | None:
        return self._failure or (None if self._room() else _FULL)

    @property
    def warning(self) -> str | None:
        """What has befallen the journal since the start."""
        return " ".join(filter(None, (self._mishap, _LOSSES if self._ledger.losses else None))) or None

    def count(self, seqs: range) -> int:
        """How many of these it holds."""
        return self._ledger.count(seqs)

    def next_held(self, seq: int) -> int:
        """The first `seq` from this one on that is neither pruned nor lost. It may be yet to come."""
        return self._ledger.next_held(seq)

    def append(self, results: Sequence[PartResult]) -> list[PartResult]:
        """Commit as many as there is room for, and return those with their `seq`."""

        def insert(connection: Connection) -> list[PartResult]:
            numbers = enumerate(results[: self._room()], self.last_seq + 1)
            numbered = [replace(result, seq=seq) for seq, result in numbers]
            connection.executemany(INSERT, map(to_row, numbered))
            return numbered

        if taken := self._work(insert, durable=True) or []:
            self._ledger.first_seq, self._ledger.last_seq = self.first_seq or taken[0].seq, taken[-1].seq
            self._mark.raise_to(self.last_seq)
        return taken

    def amend(self, results: Sequence[PartResult]) -> None:
        """Store what has been learned about results since. Where that fails, they stay as they were."""
        self._work(lambda connection: connection.executemany(REPLACE, map(to_row, results)))

    def read(self, seqs: range) -> list[PartResult]:
        """Those that it holds, or none if it cannot be read just now. Ask for a few at a time."""
        if not self.count(seqs):
            return []
        seqs = range(self.next_held(seqs.start), min(seqs.stop, self.last_seq + 1))

        def select(connection: Connection) -> list[PartResult] | None:
            # Once a consumer has seen a number, not even a power cut may bring it back.
            self._mark.sync()
            if self._ledger.to_rescue.count(seqs):
                return None
            rows = connection.execute("SELECT * FROM results WHERE seq BETWEEN ? AND ?", (seqs[0], seqs[-1]))
            return [result for row in rows if (result := from_row(*row)) and result.seq in seqs]

        while (results := self._work(select, is_proof=False)) is None:
            if not self._rescue_some(seqs):
                return []
        self._ledger.lose_all_but(seqs, (result.seq for result in results))
        return results

    def skip_to(self, seq: int) -> None:
        """Never give this number or a lower one, which others remember from this station."""
        self._ledger.lose(range(self.last_seq + 1, seq + 1))
        self._ledger.last_seq = max(self.last_seq, seq)
        self._mark.raise_to(seq)

    def tidy(self) -> None:
        """Store the cursors, prune what was sent, rescue, and look for trouble. Call between parts."""
        ledger = self._ledger
        state = (self.last_seq, self.first_seq, ledger.losses, *self.cursors.values())
        if state == self._tidied and not (self._failure or ledger.to_rescue or self._is_tampered_with()):
            return
        self._rescue_some(range(self.last_seq + 1))
        if self._work(self._prune_and_store):
            self._tidied = state
            self._stamp = None
            with suppress(StorageError):
                self._database.query("PRAGMA wal_checkpoint(PASSIVE)")
                self._stamp = self._look()

    def close(self) -> None:
        self.tidy()
        self._database.close()
        self._rescue.close()

    def _room(self) -> int:
        return max(0, self._max_results - self.count(range(self.sent_seq + 1, self.last_seq + 1)))

    def _work(self, job: Callable[[Connection], T], durable: bool = False, is_proof: bool = True) -> T | None:
        """Run a transaction, on a new file if need be. None if it fails. A read is no proof of health."""
        try:
            try:
                if self._is_tampered_with():
                    self._start_anew("was deleted or overwritten")
                answer = self._transact(job, durable)
            except Damaged as damage:
                if self._is_on_trial:
                    raise
                self._start_anew(f"was damaged ({damage.cause})")
                answer = self._transact(job, durable)
        except StorageError as error:
            self._failure, self._stamp = str(error), None
            self._database.close()
            return None
        if is_proof:
            self._failure, self._is_on_trial = None, False
        return answer

    def _transact(self, job: Callable[[Connection], T], durable: bool) -> T:
        if self._stamp is None:
            with self._database.transaction() as connection:
                self._take_stock(connection)
            self._stamp = self._look()
        with self._database.transaction(durable) as connection:
            return job(connection)

    def _take_stock(self, connection: Connection) -> None:
        """After each opening, since a commit that failed may still have reached the file."""
        if kind := connection.execute("SELECT replay FROM progress").fetchone():
            check_kind(self._database.path, kind[0], self._replay)
        else:
            connection.execute("INSERT INTO progress VALUES (?, 0)", [self._replay])
        if not self._has_ledger:
            self._ledger.recall(
                *(connection.execute(f"SELECT * FROM {t}").fetchall() for t in ("cursors", "absent"))
            )
            if self._ledger.to_rescue:
                self._rescue.resume()
        self._ledger.compare_with(*connection.execute(ENDS).fetchone())
        self._has_ledger = True
        self._ledger.store(connection)
        self._mark.raise_to(self.last_seq)

    def _prune_and_store(self, connection: Connection) -> bool:
        ledger, too_old = self._ledger, self.last_seq - self._max_results
        prune_to = min(self.sent_seq, too_old, self.first_seq + _PRUNE_AT_ONCE)
        connection.execute("DELETE FROM results WHERE seq <= ?", [prune_to])
        ledger.to_rescue.remove(range(prune_to + 1))
        ledger.compare_with(*connection.execute(ENDS).fetchone())
        ledger.lost.remove(range(min(too_old, self.first_seq - 1) + 1))
        ledger.store(connection)
        # A write, even when nothing has changed, shows whether a failure has passed.
        connection.execute("UPDATE progress SET writes = writes + 1")
        self._mark.sync()
        return True

    def _rescue_some(self, wanted: range) -> bool:
        """Copy a few, starting among those wanted. False if there are none, or that fails."""
        ledger = self._ledger
        if not (runs := ledger.to_rescue.within(wanted)):
            return False
        seqs = ledger.to_rescue.within(range(runs[0].start, runs[0].start + _RESCUE_AT_ONCE))[0]
        results = self._rescue.results(seqs)
        if not self._work(lambda connection: connection.executemany(REPLACE, map(to_row, results))):
            return False
        ledger.lose_all_but(seqs, (result.seq for result in results))
        ledger.to_rescue.remove(seqs)
        if not self._rescue.can_read:
            for run in list(ledger.to_rescue.runs):
                ledger.lose(run)
        if not ledger.to_rescue:
            self._rescue.close()
        return True

    def _start_anew(self, what_happened: str) -> None:
        self._stamp = None
        self._rescue.read_from(self._database.detach())
        self._ledger.expect_rescue(0, 0)
        aside = self._rescue.set_aside()
        if not self._has_ledger:
            survey = self._rescue.survey()
            self._ledger.recall(survey.cursors, survey.absent)
            self._ledger.expect_rescue(survey.first, survey.last)
            self._has_ledger = True
        self.generation += 1
        self._is_on_trial = True
        self._mishap = f"{self._database.path} {what_happened}. A new one takes what can still be read."
        self._mishap += f" The old one is kept as {aside.name}." if aside else ""

    def _is_tampered_with(self) -> bool:
        return self._stamp is not None and self._stamp != self._look()

    def _look(self) -> object:
        """Only a checkpoint changes the file itself. Commits go to its log."""
        try:
            file, log = self._database.path.stat(), self._log.stat()
        except OSError:
            return False
        return file.st_ino, file.st_size, file.st_mtime_ns, log.st_ino
