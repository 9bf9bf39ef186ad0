"""Where each value lies among the holding registers, and how it is written there."""

import struct
from collections.abc import Sequence
from typing import NamedTuple, Self

from tilewatch.records.parts import PartResult

COUNTER = 0
PRODUCT = 1
PART_ID = slice(10, 42)
ANSWER = 100

_WORD = 0xFFFF


class Answer(NamedTuple):
    """Registers 100 to 105."""

    counter: int = 0
    code: int = 0
    reason: int = 0
    seq_high: int = 0
    seq_low: int = 0
    score_percent: int = 0

    @classmethod
    def of(cls, result: PartResult) -> Self:
        return cls(
            counter=(result.trigger.n or 0) if result.trigger else 0,
            code=result.verdict.code,
            reason=int(result.overall.reason or 0),
            seq_high=(result.seq >> 16) & _WORD,
            seq_low=result.seq & _WORD,
            score_percent=round(min(_WORD, max(0, 100 * (result.overall.score or 0)))),
        )


class Health(NamedTuple):
    """Registers 106 to 108."""

    is_ready: int
    heartbeat: int
    product: int


END = ANSWER + len(Answer._fields) + len(Health._fields)


def heartbeat_word(heartbeat: int) -> int:
    return heartbeat & _WORD


def part_id(words: Sequence[int]) -> str | None:
    """None if the PLC gave none. A byte that is no printable UTF-8 is kept as an escape, such as `\\xe4`."""
    # A PLC leaves the tail of a longer, earlier string behind the NUL that ends this one.
    content = struct.pack(f">{len(words)}H", *words).lstrip(b"\0 ").partition(b"\0")[0]
    text = content.strip().decode(errors="backslashreplace")
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text) or None
