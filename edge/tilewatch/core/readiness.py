"""Whether a part that came now could be inspected, and what state that puts the station in."""

from collections.abc import Sequence
from enum import Enum, auto

from tilewatch.core.ports import Model
from tilewatch.core.products import Products, ProductState
from tilewatch.records import FrameResult, Problem, Reason
from tilewatch.records.camera import Up
from tilewatch.records.status import State

_STARTING = Problem(Reason.CAMERA_LOST, "The camera is starting.")
_STOPPING = Problem(Reason.STOPPING, "The station is stopping.")


class CameraState(Enum):
    STARTING = auto()
    UP = auto()
    DOWN = auto()


class Readiness:
    def __init__(self, products: Products) -> None:
        self.camera = CameraState.STARTING
        self.is_stopping = False
        self._products = products
        self._setup: int | None = None
        self._shape: tuple[int, ...] | None = None
        self._camera_problem = _STARTING
        self._misfit: Problem | None = None
        self._last_mismatch: str | None = None

    def camera_set_up(self, setup: int) -> None:
        if self._setup not in (None, setup):
            self.camera, self._camera_problem = CameraState.STARTING, _STARTING
        self._setup = setup

    def camera_up(self, up: Up) -> None:
        # It may be from a camera that had another product's features.
        if up.setup == self._setup:
            self.camera, self._shape = CameraState.UP, up.shape
            self.match(self._products.models)

    def camera_down(self, cause: str) -> None:
        self.camera, self._camera_problem = CameraState.DOWN, Problem(Reason.CAMERA_LOST, cause)

    def match(self, models: Sequence[Model]) -> None:
        """See whether the models fit the camera's frames, after either has changed."""
        misfits = (model.misfit(self._shape) for model in models if self._shape)
        misfit = next(filter(None, misfits), None)
        self._misfit = Problem(Reason.FRAME_MISMATCH, misfit) if misfit else None
        self._last_mismatch = None

    def inspected(self, result: FrameResult) -> None:
        """Some misfits show only in the pixels. A folder's files may differ, so one of them says nothing."""
        self._last_mismatch = (
            result.detail if self._shape and result.reason is Reason.FRAME_MISMATCH else None
        )

    @property
    def obstacle(self) -> Problem | None:
        if self.is_stopping:
            return _STOPPING
        return self._products.obstacle or (
            self._misfit if self.camera is CameraState.UP else self._camera_problem
        )

    def state(self, other_fault: str | None) -> tuple[State, str | None]:
        if self.is_stopping:
            return State.OFFLINE, "The station was stopped."
        obstacle = self.obstacle
        is_starting = self._products.state is ProductState.CHANGING or (
            self.camera is CameraState.STARTING and not self._products.obstacle
        )
        if obstacle and not is_starting:
            return State.FAULT, obstacle.detail
        if other_fault:
            return State.FAULT, other_fault
        if obstacle:
            return State.STARTING, obstacle.detail
        return (State.FAULT, self._last_mismatch) if self._last_mismatch else (State.READY, None)
