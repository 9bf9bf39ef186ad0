"""Searches the journal, on a connection of its own so that no search can hold up a verdict."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from tilewatch.records.parts import PartResult
from tilewatch.records.review import Search
from tilewatch.storage.database import Database
from tilewatch.storage.journal_file import ENDS, FORMATS, JOURNAL_FILE, check_kind, from_row

_AFTER_EVERY_CHARACTER = "\U0010ffff"


class History:
    """Leaves damaged results out."""

    def __init__(self, state_dir: Path, generation: Callable[[], int] = lambda: 0) -> None:
        """`generation` is the running Journal's."""
        self._database = Database(state_dir / JOURNAL_FILE, FORMATS, "ro")
        self._generation, self._opened_in = generation, generation()

    def get(self, seq: int) -> PartResult | None:
        return next(iter(self._select("SELECT * FROM results WHERE seq = ?", seq)), None)

    def search(self, search: Search) -> list[PartResult]:
        """Newest first. A search for a part goes by id first, which is the order that its index has."""
        terms: dict[str, object] = {"verdict = ?": search.verdict} if search.verdict else {}
        if search.part:
            statement = "SELECT * FROM results INDEXED BY by_part WHERE {} ORDER BY part DESC, seq DESC"
            terms["part >= ?"] = search.part
            if search.after is None:
                terms["part < ?"] = search.part + _AFTER_EVERY_CHARACTER
            else:
                terms["(part, seq) < (SELECT part, seq FROM results WHERE seq = ?)"] = search.after
        else:
            statement = "SELECT * FROM results WHERE {} ORDER BY seq DESC"
            terms["seq < ?"] = 2**63 - 1 if search.after is None else search.after
        return self._select(statement.format(" AND ".join(terms)) + " LIMIT ?", *terms.values(), search.limit)

    def close(self) -> None:
        self._database.close()

    def _select(self, statement: str, *values: object) -> list[PartResult]:
        if self._opened_in != (generation := self._generation()):
            self._database.close()
            self._opened_in = generation
        return [result for row in self._database.query(statement, *values) if (result := from_row(*row))]


def examine_journal(state_dir: Path, replay: bool) -> None:
    """Raises what a station would meet on opening its journal, but changes nothing."""
    with (
        closing(Database(state_dir / JOURNAL_FILE, FORMATS, "rw")) as database,
        database.transaction() as connection,
    ):
        connection.execute(ENDS)
        for [holds_replay] in connection.execute("SELECT replay FROM progress"):
            check_kind(database.path, holds_replay, replay)
