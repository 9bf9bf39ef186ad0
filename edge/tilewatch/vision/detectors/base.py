"""What every detector takes and gives."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

from tilewatch.records import Pixels
from tilewatch.vision.graph import Graph
from tilewatch.vision.locator import Placement
from tilewatch.vision.model_file import Model
from tilewatch.vision.pyramid import Pyramid
from tilewatch.vision.scoring import Evidence


@dataclass(frozen=True)
class Subject:
    """One frame with its part located, and what the detectors have found in it so far."""

    pyramid: Pyramid
    """After any enhancement."""
    placement: Placement
    evidence: dict[str, Evidence] = field(default_factory=dict)

    @property
    def pixels(self) -> Pixels:
        return self.pyramid.level(0)


class Work(NamedTuple):
    """The jobs may run on any threads at once. `finish` is called when all are done."""

    jobs: Sequence[Callable[[], None]]
    finish: Callable[[], Evidence]

    @classmethod
    def in_one_job(cls, examine: Callable[[], Evidence]) -> "Work":
        found: list[Evidence] = []
        return cls([lambda: found.append(examine())], found.pop)


class Detector(ABC):
    name: ClassVar[str]
    """The key of its scale, and the `look` of its defects."""
    second_pass: ClassVar[bool] = False
    """It reads the evidence of the others."""
    one_thread: ClassVar[bool] = False
    """Its jobs are long or its graphs large, so they start first and stay on one thread."""
    needs_taught_light: ClassVar[bool] = True
    """It compares with good parts under the taught lamps. Under another it sees only the lamp."""
    shown_when_calm: ClassVar[bool] = True
    """Its low scores say something about where a defect might be."""
    graphs: Sequence[Graph] = ()
    """Those that its jobs run."""

    @abstractmethod
    def __init__(self, model: Model) -> None: ...

    @classmethod
    @abstractmethod
    def is_in(cls, model: Model) -> bool: ...

    @abstractmethod
    def plan(self, subject: Subject) -> Work: ...
