"""What `manifest.json` in a model file holds: all that makes a verdict, besides the graphs."""

from typing import Annotated, Any, Literal, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat

FORMAT_VERSION = 2

Enhancement: TypeAlias = Literal["clahe", "equalise", "stretch", "blur"]
Box: TypeAlias = tuple[int, int, int, int]
"""x, y, width and height."""
Side: TypeAlias = Annotated[int, Field(gt=0, le=100_000)]
Range: TypeAlias = tuple[float, float]


class Spec(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Preprocessing(Spec):
    channels: Literal[1, 3]
    bit_depth: int = Field(ge=8, le=16)
    """How many bits of a 16-bit image are in use. 8-bit images are taken as they are."""
    width_range: tuple[Side, Side]
    height_range: tuple[Side, Side]
    enhance: tuple[Enhancement, ...] = ()
    ignore: tuple[Box, ...] = ()
    um_per_px: PositiveFloat | None = None


class Backdrop(Spec):
    """How the part stands out from the background. Areas and lengths are in cells."""

    part_is_bright: bool
    cut: float = Field(gt=0, lt=1)
    """Where the outline is drawn, from the background's grey level (0) to the part's (1)."""
    min_contrast: float = 0
    belt_level: Range = (0, 255)
    area: Range = (0, 1e12)
    max_border_contact: float = 1e12
    max_turn_deg: float = Field(default=0, ge=0, le=180)


class View(Spec):
    """The reduced picture that the whole-part detector sees."""

    width: int = Field(gt=0, le=4096)
    height: int = Field(gt=0, le=4096)
    stride: int = Field(default=8, gt=0)
    """Its pixels to one code of the encoder."""
    frame_px_per_px: PositiveFloat
    place_weight: float = Field(default=0, ge=0)
    """Crossing the view counts as this many typical differences in appearance."""
    baseline_share: float = Field(default=0, ge=0, le=0.5)
    """Format 1: this much of a frame's median error is put down to its finish."""


class Scale(Spec):
    """Turns one detector's raw score into the record's score."""

    threshold: float
    """The highest raw score that passes."""
    unit: PositiveFloat
    """Each unit above the threshold adds 1 to the score."""
    fade: PositiveFloat
    """Each fade below the threshold divides the score by e."""


class TaughtLight(Spec):
    """What one lighting condition looks like. Each range is the limit, its margin included."""

    name: str
    level: Range
    saturation: Range
    sharpness: Range
    signature: list[list[float]]
    signature_tolerance: list[list[PositiveFloat]]
    colour: tuple[Range, ...] = ()
    """For colour frames, the logarithms of red and of blue over green."""
    blocks: list[list[float]] = []
    block_spreads: list[list[float]] = []
    """How each block of the frame usually looks, and how much that varies."""


class TrainingRecord(Spec):
    tilewatch_version: str = ""
    recipe: dict[str, Any] = {}
    frames: dict[str, int] = {}
    conditions: tuple[tuple[float | None, float | None, float | None], ...] = ()
    """Elevation, azimuth and level of each lighting condition that the training frames named."""
    imaging: dict[str, str] = {}
    """The camera's settings, such as ExposureTime, if `capture` took the training frames."""
    losses: dict[str, list[float]] = {}
    int8_agreement: dict[str, float] = {}
    """Correlation between each graph's int8 and float outputs."""
    notes: tuple[str, ...] = ()
    passing_defects: tuple[str, ...] = ()
    """The file names of the known defects to which the finished model gives `ok`."""
    file_hashes: tuple[str, ...] = ()
    """The first 16 hex digits of the SHA-256 of each training file."""


class ModelSpec(Spec):
    format_version: int = FORMAT_VERSION
    name: str
    preprocessing: Preprocessing
    backdrop: Backdrop | None
    """None when material fills the frame."""
    view: View
    scales: dict[str, Scale] = {}
    lights: tuple[TaughtLight, ...] = ()
    defect_types: tuple[str, ...] = ()
    training: TrainingRecord = TrainingRecord()
    checksums: dict[str, str] = {}
