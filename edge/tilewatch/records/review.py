"""What the recording and the operator page exchange about finished parts."""

from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator

from tilewatch.records import Verdict
from tilewatch.records.labels import GOOD_WORDS, plain_word

Seq = Annotated[int, Field(ge=0, lt=2**63)]
_Place = Annotated[int, Field(ge=0, lt=2**31)]
_Length = Annotated[int, Field(gt=0, lt=2**31)]


class Label(BaseModel):
    """What an operator says that a frame really shows. Boxes are x, y, width and height in frame pixels."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    defective: bool
    defect_type: Annotated[str, StringConstraints(strip_whitespace=True, max_length=64)] | None = None
    boxes: tuple[tuple[_Place, _Place, _Length, _Length], ...] = Field((), max_length=100)

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not self.defective and (self.defect_type or self.boxes):
            raise ValueError("A good part has no defect type and no box.")
        if self.defective and not (self.defect_type and self.defect_type.isprintable() and self.boxes):
            raise ValueError("Name the defect's type, and draw a box around it.")
        if self.defect_type and plain_word(self.defect_type) in GOOD_WORDS:
            raise ValueError("That word means a good part. Name the defect, such as scratch.")
        return self


class Search(BaseModel):
    """A page of history. `part` is the start of a part id, and `after` the last seq of the previous page."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    part: Annotated[str, StringConstraints(strip_whitespace=True, max_length=256)] = ""
    verdict: Verdict | None = None
    after: Seq | None = None
    limit: int = Field(50, ge=1, le=500)
