"""One frame from one seed: lays the part on the belt, shades it, and says what is wrong with it."""

import math
from dataclasses import astuple, dataclass

import cv2
import numpy as np

from tilewatch.errors import ConfigError
from tilewatch.records import Floats, Mask, Pixels
from tilewatch_training.simulator import faults, flaws, grid, sensor
from tilewatch_training.simulator.designs import DESIGNS, REFERENCE_SIZE
from tilewatch_training.simulator.flaws import Flaw
from tilewatch_training.simulator.light import Light
from tilewatch_training.simulator.shapes import Pose, Shape
from tilewatch_training.simulator.surface import Surface, irradiance, lit_belt, paint, scatter_dust

MIN_SIZE = (512, 384)
MAX_SIDE = 16_384

_JITTER_PX = 40
_JITTER_DEG = 1.0
_PART_HEIGHT_PX = 130
_STAIN_ABSORPTION = (-0.4, 0.0, 0.8)
NOMINAL_LIGHT = Light()


@dataclass(frozen=True)
class Scene:
    """A physical part, and the frame that it is seen in."""

    seed: int = 0
    design: str = "bracket"
    size: tuple[int, int] = REFERENCE_SIZE
    """Width and height. Pixels keep their size, so a smaller frame shows a smaller part."""
    rgb: bool = False
    flaws: tuple[Flaw, ...] = ()
    fault: str | None = None
    parts: int = 1
    """0 is an empty belt. 2 lie side by side, and are both cut off unless `part_scale` is under 0.5."""
    part_scale: float = 1.0
    dust: bool = True
    """On the belt."""

    def __post_init__(self) -> None:
        if self.design not in DESIGNS:
            raise ConfigError(f"There is no part called {self.design!r}. Choose from {', '.join(DESIGNS)}.")
        if self.fault not in (None, *faults.FAULTS):
            raise ConfigError(f"There is no fault {self.fault!r}. Choose from {', '.join(faults.FAULTS)}.")
        if not all(least <= side <= MAX_SIDE for side, least in zip(self.size, MIN_SIZE, strict=True)):
            raise ConfigError(f"Choose a frame from {MIN_SIZE[0]}x{MIN_SIZE[1]} to {MAX_SIDE}x{MAX_SIDE}.")
        if self.parts not in (0, 1, 2) or (self.parts != 1 and (self.flaws or self.fault)):
            raise ConfigError("A scene holds 0, 1 or 2 parts, and defects need exactly 1.")

    @property
    def scale(self) -> float:
        return self.part_scale * min(self.size[0] / REFERENCE_SIZE[0], self.size[1] / REFERENCE_SIZE[1])

    @property
    def shape(self) -> Shape:
        """The shape of a good part."""
        return DESIGNS[self.design].shape.scaled(self.scale, self.scale)

    def rng(self, purpose: str, *keys: float) -> np.random.Generator:
        """A stream for each purpose, so that adding a defect changes nothing else in the picture."""
        return np.random.default_rng(list(f"{self.seed} {purpose} {[float(k) for k in keys]}".encode()))

    def pose(self, shot: int = 0) -> Pose:
        dx, dy, turn = self.rng("pose", shot).uniform(-1, 1, 3).tolist()
        reach = _JITTER_PX * self.scale
        return Pose(
            self.size[0] / 2 + dx * reach, self.size[1] / 2 + dy * reach, math.radians(turn * _JITTER_DEG)
        )


@dataclass(frozen=True)
class Truth:
    type: str
    box: tuple[int, int, int, int]
    """x, y, width and height in frame pixels."""
    angle_deg: float | None = None
    in_highlight: bool = False


@dataclass(frozen=True)
class Frame:
    pixels: Pixels
    truth: tuple[Truth, ...]
    """The flaws in the order asked for, then the fault."""
    mask: Mask
    """255 on defects, else 0."""


def render(scene: Scene, light: Light = NOMINAL_LIGHT, *, shot: int = 0, defocus_px: float = 0) -> Frame:
    """Each `shot` has its own pose, dust and noise. `defocus_px` is the σ of an extra blur."""
    width, height = scene.size
    pose = scene.pose(shot)
    shape = faults.reshape(scene.shape, scene.fault, scene.scale, scene.rng("fault"))
    surface, stain = _lay_out(scene, shape, light, shot)
    canvas = paint(surface, scene.rng("finish"))
    if scene.dust:
        scatter_dust(canvas, surface, scene.rng("dust", shot))

    mask = np.zeros(canvas.shape, np.uint8)
    truth: list[Truth] = []
    placed: list[flaws.Placed] = []
    for number, flaw in enumerate(scene.flaws):
        rng = scene.rng("flaw", number)
        placed.append(flaws.place(flaw, shape, pose, scene.size, placed, rng))
        window, marked, in_highlight = flaws.stamp(canvas, surface, placed[-1], rng)
        truth.append(Truth(flaw.type, _mark(mask, window, marked), placed[-1].angle_deg, in_highlight))
    if scene.fault:
        whole = (slice(0, canvas.shape[0]), slice(0, canvas.shape[1]))
        marked = grid.upsample(_changed_by_fault(scene, surface, stain), whole) > 0.5
        truth.append(Truth(scene.fault, _mark(mask, whole, marked)))

    tints = _tints(surface, stain) if scene.rgb else None
    pixels = sensor.expose(canvas, light.level, defocus_px, tints, scene.rng("noise", shot, *astuple(light)))
    return Frame(np.ascontiguousarray(pixels[:height, :width]), tuple(truth), mask[:height, :width])


def _lay_out(scene: Scene, shape: Shape, light: Light, shot: int) -> tuple[Surface, Floats]:
    """The surface, and the share of light that a stain takes from it."""
    design = DESIGNS[scene.design]
    x, y = grid.nodes(*scene.size)
    part_x, part_y = scene.pose(shot).to_part(x, y)
    if scene.parts == 2:
        part_x -= np.sign(part_x) * (REFERENCE_SIZE[0] / 2 * scene.scale)
    roll = shape.roll(part_x, part_y) if scene.parts else np.full_like(x, 2)
    stain = np.zeros_like(x)
    if scene.fault == "stain":
        stain = faults.stain(shape, part_x, part_y, scene.scale, scene.rng("fault")) * (roll < 1)
    rng = scene.rng("alloy")
    albedo = design.finish.albedo * rng.uniform(0.96, 1.04) * (1 + 0.008 * grid.clouds(rng, x.shape, 40))
    belt = lit_belt(design, light, roll, _PART_HEIGHT_PX * scene.scale, scene.rng("belt", shot))
    lit = irradiance(light, x, y)
    return Surface(design, light, part_x, part_y, roll, albedo * (1 - stain) * lit, belt * lit), stain


def _changed_by_fault(scene: Scene, surface: Surface, stain: Floats) -> Floats:
    good = scene.shape.roll(surface.part_x, surface.part_y)
    moved = np.abs(np.clip(good, 0, 1) - np.clip(surface.roll, 0, 1)) > 0.1
    return np.asarray(moved | (stain > 0.05), np.float32)


def _mark(mask: Mask, window: grid.Window, marked: Mask) -> tuple[int, int, int, int]:
    """Add a defect to the mask and return its box."""
    mask[window][marked] = 255
    x, y, width, height = cv2.boundingRect(marked.view(np.uint8))
    return x + window[1].start, y + window[0].start, width, height


def _tints(surface: Surface, stain: Floats) -> list[Floats]:
    on_belt = np.clip((surface.roll - 0.9) * 10, 0, 1)
    colours = zip(surface.design.finish.tint, surface.design.belt_tint, _STAIN_ABSORPTION, strict=True)
    return [(metal + on_belt * (belt - metal)) * (1 - taken * stain) for metal, belt, taken in colours]
