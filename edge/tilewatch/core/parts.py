"""A part in progress, and the rule that makes one verdict of its exposures."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from tilewatch.records import FrameResult, Problem, Verdict
from tilewatch.records.camera import Frame
from tilewatch.records.parts import Exposure, Trigger

_GRAVITY = {Verdict.OK: 0, Verdict.UNDECIDED: 1, Verdict.REJECT: 2}


def combine(results: Sequence[FrameResult]) -> FrameResult:
    """`reject` if any exposure is, else `undecided` if any is, else `ok`. The score is the highest."""
    worst = max(results, key=lambda result: (_GRAVITY[result.verdict], result.score or 0))
    score = max((result.score for result in results if result.score is not None), default=None)
    return worst if score == worst.score else replace(worst, score=score)


@dataclass(eq=False)
class Part:
    ticket: int
    trigger: Trigger | None
    """None for a free-running frame."""
    started: float
    exposures: int
    """How many frames it takes."""
    problem: Problem | None = None
    is_closed: bool = False
    """The camera has said all that it will about this part."""
    previous_started: float = -math.inf
    next_started: float = math.inf
    frames: list[Frame] = field(default_factory=list)
    inspected: list[Exposure] = field(default_factory=list)

    def spoil(self, problem: Problem | None) -> None:
        """The first problem is the one that is reported."""
        self.problem = self.problem or problem

    @property
    def is_final(self) -> bool:
        return bool(self.problem) or (self.is_closed and len(self.inspected) == self.exposures)

    def judgement(self, time: str) -> FrameResult:
        """A problem overrules the inspection, whose score is kept."""
        results = [exposure.result for exposure in self.inspected if exposure.result]
        found = combine(results) if results else FrameResult(Verdict.UNDECIDED, None, time=time)
        if not self.problem:
            return found
        return replace(
            found, verdict=Verdict.UNDECIDED, reason=self.problem.reason, detail=self.problem.detail
        )

    def pictures(self) -> tuple[Exposure, ...]:
        waiting = self.frames[len(self.inspected) :]
        return (*self.inspected, *(Exposure(frame.pixels) for frame in waiting if frame.pixels is not None))
