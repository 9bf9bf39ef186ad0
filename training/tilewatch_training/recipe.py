"""How a model is trained. Every key has a default that is safe for directional light."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from tilewatch.support.settings import ANY_CASE, RelativePath, Settings
from tilewatch.vision.preprocessing import BLUR_KERNEL_PX
from tilewatch.vision.spec import Enhancement

Steps = Annotated[tuple[Annotated[Enhancement, ANY_CASE], ...], Field(max_length=4)]


class Region(Settings):
    """In frame pixels."""

    x: NonNegativeInt
    y: NonNegativeInt
    width: PositiveInt
    height: PositiveInt


class Augmentation(Settings):
    policy: Annotated[Literal["directional", "object", "texture"], ANY_CASE] = "directional"
    rotate_deg: float = Field(default=0, ge=0, le=180)
    shift: float = Field(default=0, ge=0, le=0.25)
    """As a share of the picture's side."""
    shear_deg: float = Field(default=0, ge=0, le=30)
    enhance: Steps = ()
    """Each is applied to a random quarter of the training pictures."""


class Recipe(Settings):
    seed: int = Field(default=0, ge=0, lt=2**31)
    steps: int | None = Field(default=None, ge=50, le=1_000_000)
    loss: Annotated[Literal["logistic", "fcdd"], ANY_CASE] = "logistic"
    false_reject_rate: float = Field(default=0.035, ge=1e-6, le=0.2)
    background: Annotated[Literal["auto", "belt", "none"], ANY_CASE] = "auto"
    view: Annotated[Literal["auto", "small", "large"], ANY_CASE] = "auto"
    ignore: tuple[Region, ...] = Field(default=(), max_length=100)
    enhance: Steps = ()
    augmentation: Augmentation = Augmentation()
    smallest_defect_px: float = Field(default=3, gt=0)
    um_per_px: float | None = Field(default=None, gt=0)
    bit_depth: int | None = Field(default=None, ge=8, le=16)
    learn_defects: bool = False
    keep_suspects: bool = False
    weights: RelativePath | None = None

    @model_validator(mode="after")
    def _keeps_defects_visible(self) -> Self:
        steps = {*self.enhance, *self.augmentation.enhance}
        if {"clahe", "blur"} <= steps:
            raise ValueError(
                "`clahe` with `blur` turns noise into smudges. Remove one of them from `enhance`"
            )
        if "blur" in steps and self.smallest_defect_px < BLUR_KERNEL_PX:
            raise ValueError(
                f"`blur` is {BLUR_KERNEL_PX} px wide and would erase a defect of "
                f"{self.smallest_defect_px:g} px. Remove it from `enhance`, or raise `smallest_defect_px`"
            )
        return self
