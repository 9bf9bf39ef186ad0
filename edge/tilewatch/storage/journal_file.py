"""What is in journal.db, in each of its formats."""

import zlib
from pathlib import Path
from typing import TypeAlias

from tilewatch.errors import ConfigError
from tilewatch.records.parts import PartResult

JOURNAL_FILE = "journal.db"

FORMATS = (
    """
    CREATE TABLE results (seq INTEGER PRIMARY KEY, part TEXT COLLATE NOCASE, verdict TEXT, record TEXT);
    CREATE INDEX by_part ON results (part, seq, verdict);
    CREATE INDEX by_verdict ON results (verdict);
    CREATE TABLE progress (sent_seq INTEGER, replay INTEGER, writes INTEGER)
    """,
    # Results from format 1 keep a null checksum, so that a million of them open at once.
    """
    ALTER TABLE results ADD COLUMN crc32 INTEGER;
    CREATE TABLE cursors (consumer TEXT PRIMARY KEY, seq INTEGER);
    INSERT INTO cursors SELECT 'mqtt', sent_seq FROM progress;
    CREATE TABLE absent (why TEXT, first INTEGER, last INTEGER);
    CREATE TABLE progress_2 AS SELECT replay, writes FROM progress;
    DROP TABLE progress;
    ALTER TABLE progress_2 RENAME TO progress
    """,
)

INSERT = "INSERT INTO results VALUES (?, ?, ?, ?, ?)"
REPLACE = "REPLACE INTO results VALUES (?, ?, ?, ?, ?)"
ENDS = "SELECT (SELECT min(seq) FROM results), (SELECT max(seq) FROM results)"

Row: TypeAlias = tuple[int, str | None, str, str, int]


def to_row(result: PartResult) -> Row:
    text = result.to_json()
    return result.seq, result.part, result.verdict.value, text, zlib.crc32(text.encode())


def from_row(
    seq: int, part: object, verdict: object, text: object, crc32: object = None
) -> PartResult | None:
    """Takes all the columns of a result, in any format. None if it is damaged."""
    if not isinstance(text, bytes) or crc32 not in (None, zlib.crc32(text)):
        return None
    try:
        result = PartResult.from_json(text)
        columns = result.seq, result.part and result.part.encode(), result.verdict.encode()
    except (ValueError, AttributeError):
        return None
    # Without a checksum, the other columns vouch for what matters most.
    return result if columns == (seq, part, verdict) else None


def check_kind(path: Path, holds_replay: bool, is_replay: bool) -> None:
    if holds_replay != is_replay:
        raise ConfigError(
            f"{path} holds the results of a {'replay' if holds_replay else 'camera'}. "
            "Give this station a `state_dir` of its own, so that real and replayed results never mix."
        )
