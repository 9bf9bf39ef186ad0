"""What the PLC is told about a part."""

from enum import IntEnum, StrEnum
from typing import NamedTuple


class Verdict(StrEnum):
    OK = "ok"
    REJECT = "reject"
    UNDECIDED = "undecided"

    @property
    def code(self) -> int:
        """The OPC UA machinery result. 0 is never used, so cleared PLC memory is no pass."""
        return {Verdict.OK: 1, Verdict.REJECT: 2, Verdict.UNDECIDED: 3}[self]


class Reason(IntEnum):
    """Why a part is not OK. The PLC gets the number, the record the word. Numbers never change meaning."""

    DEFECT = 1
    NO_PART = 2
    MULTIPLE_PARTS = 3
    PART_CUT_OFF = 4
    EXPOSURE = 5
    LIGHTING = 6
    FOCUS = 7
    FRAME_MISMATCH = 8
    UNREADABLE = 9
    INTERNAL_ERROR = 10
    CAMERA_LOST = 20
    DEADLINE = 21
    LATE_EXPOSURE = 22
    NO_FRAME = 23
    INCOMPLETE_FRAME = 24
    AMBIGUOUS_FRAME = 25
    OVERLOAD = 26
    NO_MODEL = 27
    CHANGING_PRODUCT = 28
    JOURNAL = 29
    FREE_RUNNING = 30
    STOPPING = 31
    STALE_FRAME = 32
    REPEATED_TRIGGER = 33

    @property
    def word(self) -> str:
        return self.name.lower()


class Problem(NamedTuple):
    """Why a part cannot be decided. `detail` gives the cause and the remedy."""

    reason: Reason
    detail: str
