"""Searches the journal, on a connection of its own so that no search can hold up a verdict."""

import json
from pathlib import Path

from tilewatch.records.review import Record, Search
from tilewatch.storage.database import Database
from tilewatch.storage.journal import JOURNAL_FILE

_AFTER_EVERY_CHARACTER = "\U0010ffff"


class History:
    def __init__(self, state_dir: Path) -> None:
        self._database = Database(state_dir / JOURNAL_FILE)

    def get(self, seq: int) -> Record | None:
        rows = self._database.query("SELECT record FROM results WHERE seq = ?", seq)
        return json.loads(rows[0][0]) if rows else None

    def search(self, search: Search) -> list[Record]:
        """Newest first. A search for a part goes by id first, which is the order that its index has."""
        terms: dict[str, object] = {"verdict = ?": search.verdict} if search.verdict else {}
        if search.part:
            statement = "SELECT record FROM results INDEXED BY by_part WHERE {} ORDER BY part DESC, seq DESC"
            terms["part >= ?"] = search.part
            if search.after is None:
                terms["part < ?"] = search.part + _AFTER_EVERY_CHARACTER
            else:
                terms["(part, seq) < (SELECT part, seq FROM results WHERE seq = ?)"] = search.after
        else:
            statement = "SELECT record FROM results WHERE {} ORDER BY seq DESC"
            terms["seq < ?"] = 2**63 - 1 if search.after is None else search.after
        rows = self._database.query(
            statement.format(" AND ".join(terms)) + " LIMIT ?", *terms.values(), search.limit
        )
        return [json.loads(text) for [text] in rows]

    def close(self) -> None:
        self._database.close()
