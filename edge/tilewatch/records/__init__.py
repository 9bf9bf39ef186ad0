"""The values that pass between the parts of a station."""

from tilewatch.records.arrays import CELL_PX, SATURATED_DN, Array, Floats, Indices, Mask, Pixels
from tilewatch.records.frames import Defect, FrameResult, ModelId, utc_now
from tilewatch.records.verdicts import Problem, Reason, Verdict

__all__ = [
    "CELL_PX",
    "SATURATED_DN",
    "Array",
    "Defect",
    "Floats",
    "FrameResult",
    "Indices",
    "Mask",
    "ModelId",
    "Pixels",
    "Problem",
    "Reason",
    "Verdict",
    "utc_now",
]
