"""What a model made of one labelled frame, set against the truth."""

from dataclasses import dataclass, replace
from typing import Self

from tilewatch.dataset.images import read_image
from tilewatch.errors import ImageError
from tilewatch.records import FrameResult, Mask, Pixels, Reason, Verdict
from tilewatch.vision.inspector import Inspector
from tilewatch_training.samples import Sample, truth_of

UNTYPED = "untyped"

_GUARD_REASONS = (Reason.EXPOSURE, Reason.LIGHTING, Reason.FOCUS)


@dataclass(frozen=True)
class Outcome:
    sample: Sample
    verdict: Verdict
    reason: Reason | None = None
    score: float | None = None
    detail: str | None = None
    located: bool | None = None
    """Whether a reported box touches the defect. None when the defect's place is not labelled."""

    @property
    def correct(self) -> bool:
        """`undecided` is never correct: it is a false reject on a good part and a miss on a defective one."""
        return self.verdict is (Verdict.REJECT if self.sample.defective else Verdict.OK)

    @property
    def defect_type(self) -> str:
        return self.sample.defect_type or UNTYPED

    @property
    def guarded(self) -> bool:
        """Whether the lighting guard withheld the verdict."""
        return self.reason in _GUARD_REASONS

    def before_guard(self) -> Self:
        """The outcome that the score alone gives. A frame with no score stays undecided."""
        if not self.guarded or self.score is None:
            return self
        if self.score > 1:
            return replace(self, verdict=Verdict.REJECT, reason=Reason.DEFECT, detail=None)
        return replace(self, verdict=Verdict.OK, reason=None, detail=None)


@dataclass(frozen=True)
class LabelledFrame:
    """A sample, decoded."""

    sample: Sample
    pixels: Pixels | None
    truth: Mask | None = None
    """True on the defect, at the frame's size: from the mask, else from the boxes. None with neither."""
    error: str = ""

    @classmethod
    def read(cls, sample: Sample) -> Self:
        """An unreadable frame is kept, to be counted. An unreadable mask raises ImageError."""
        try:
            pixels = read_image(sample.path)
        except ImageError as error:
            return cls(sample, None, truth_of(sample, None), str(error))
        return cls(sample, pixels, truth_of(sample, pixels.shape[:2]))

    def inspect(self, inspector: Inspector) -> tuple[Outcome, FrameResult]:
        if self.pixels is None:
            result = FrameResult.undecided(Reason.UNREADABLE, self.error)
        else:
            result = inspector.inspect(self.pixels)
        located = None
        if self.truth is not None:
            located = any(self.truth[d.y : d.y + d.height, d.x : d.x + d.width].any() for d in result.defects)
        return Outcome(
            self.sample, result.verdict, result.reason, result.score, result.detail, located
        ), result
