"""Keeps out messages that are too many, too large or old."""

from collections import Counter, defaultdict
from collections.abc import Callable

from tilewatch.plant.guards import Allowance, message_allowance

MAX_PAYLOAD_BYTES = 1024


class Gate:
    """Counts what it refuses. Each topic has its own allowance, so a flood of triggers blocks no command."""

    def __init__(self, now: Callable[[], float]) -> None:
        self.refused = Counter(retained=0, oversized=0, flooding=0)
        self._allowances: dict[str, Allowance] = defaultdict(lambda: message_allowance(now))

    def admits(self, topic: str, size: int, retained: bool) -> bool:
        if retained:
            self.refused["retained"] += 1
        elif size > MAX_PAYLOAD_BYTES:
            self.refused["oversized"] += 1
        elif not self._allowances[topic].take():
            self.refused["flooding"] += 1
        else:
            return True
        return False
