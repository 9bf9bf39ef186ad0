"""Which numbers the journal holds, which it has lost, and how far each consumer has taken them."""

from collections.abc import Iterable
from sqlite3 import Connection

from tilewatch.support.spans import Spans


class Ledger:
    """It is right in memory at all times, and is stored between parts."""

    def __init__(self, consumers: Iterable[str], last_seq: int) -> None:
        self.first_seq, self.last_seq = 0, last_seq
        """`first_seq` is 0 while nothing is held."""
        self.cursors = dict.fromkeys(consumers, 0)
        self.lost, self.to_rescue = Spans(), Spans()
        self.losses = 0
        """How many have been found to be lost since the start."""

    @property
    def sent_seq(self) -> int:
        return min(self.cursors.values(), default=self.last_seq)

    def next_held(self, seq: int) -> int:
        return self.lost.first_outside(max(seq, self.first_seq or self.last_seq + 1))

    def count(self, seqs: range) -> int:
        held = range(self.next_held(seqs.start), min(seqs.stop, self.last_seq + 1))
        return len(held) - self.lost.count(held)

    def lose(self, seqs: range) -> None:
        self.losses += len(seqs) - self.lost.count(seqs)
        self.lost.add(seqs)
        self.to_rescue.remove(seqs)

    def lose_all_but(self, seqs: range, found: Iterable[int]) -> None:
        missing = Spans([seqs])
        for seq in found:
            missing.remove(range(seq, seq + 1))
        for run in missing.runs:
            self.lose(run)

    def recall(self, cursors: Iterable[tuple[bytes, int]], absent: Iterable[tuple[bytes, int, int]]) -> None:
        """Takes the rows of those tables."""
        for name, seq in cursors:
            if (consumer := name.decode(errors="replace")) in self.cursors:
                self.cursors[consumer] = seq
            self.last_seq = max(self.last_seq, seq)
        for why, first, last in absent:
            (self.lost if why == b"lost" else self.to_rescue).add(range(first, last + 1))

    def compare_with(self, first: int | None, last: int | None) -> None:
        """Takes the ends of the file. It ends too soon if it is new, is a backup or has lost its log."""
        known = max([last or 0, *(run[-1] for run in self.lost.runs[-1:] + self.to_rescue.runs[-1:])])
        self.lose(range(known + 1, self.last_seq + 1))
        self.last_seq = max(self.last_seq, known)
        self.first_seq = min(filter(None, [first, *(run[0] for run in self.to_rescue.runs[:1])]), default=0)

    def expect_rescue(self, first: int, last: int) -> None:
        self.first_seq, self.last_seq = self.first_seq or first, max(self.last_seq, last)
        self.to_rescue.add(range(self.first_seq or self.last_seq + 1, self.last_seq + 1))
        for run in self.lost.runs:
            self.to_rescue.remove(run)

    def store(self, connection: Connection) -> None:
        connection.executemany("REPLACE INTO cursors VALUES (?, ?)", self.cursors.items())
        connection.execute("DELETE FROM absent")
        for why, spans in (("lost", self.lost), ("to rescue", self.to_rescue)):
            connection.executemany(
                "INSERT INTO absent VALUES (?, ?, ?)", [(why, r[0], r[-1]) for r in spans.runs]
            )
