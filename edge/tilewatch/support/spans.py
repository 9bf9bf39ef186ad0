"""A set of whole numbers, held as its runs."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable


class Spans:
    def __init__(self, runs: Iterable[range] = ()) -> None:
        self.runs: list[range] = []
        """In order. No two touch."""
        for run in runs:
            self.add(run)

    def __bool__(self) -> bool:
        return bool(self.runs)

    def add(self, numbers: range) -> None:
        if numbers:
            low, high = self._overlapping(range(numbers.start - 1, numbers.stop + 1))
            merged = [numbers, *self.runs[low:high]]
            self.runs[low:high] = [range(min(r.start for r in merged), max(r.stop for r in merged))]

    def remove(self, numbers: range) -> None:
        low, high = self._overlapping(numbers)
        if numbers and low < high:
            ends = range(self.runs[low].start, numbers.start), range(numbers.stop, self.runs[high - 1].stop)
            self.runs[low:high] = filter(None, ends)

    def within(self, numbers: range) -> list[range]:
        """The runs, cut to these numbers."""
        low, high = self._overlapping(numbers) if numbers else (0, 0)
        return [range(max(r.start, numbers.start), min(r.stop, numbers.stop)) for r in self.runs[low:high]]

    def count(self, numbers: range) -> int:
        return sum(map(len, self.within(numbers)))

    def first_outside(self, start: int) -> int:
        """The least number from `start` on that is not in the set."""
        low, high = self._overlapping(range(start, start + 1))
        return self.runs[low].stop if low < high else start

    def _overlapping(self, numbers: range) -> tuple[int, int]:
        return (
            bisect_right(self.runs, numbers.start, key=lambda run: run.stop),
            bisect_left(self.runs, numbers.stop, key=lambda run: run.start),
        )
