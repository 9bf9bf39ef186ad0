"""Replies to each change of product once it has succeeded or failed."""

from tilewatch.core.ports import Clock, Plant
from tilewatch.core.products import Products, ProductState
from tilewatch.core.readiness import CameraState, Readiness
from tilewatch.records.plant import ChangeProduct, Reply

_CAMERA_PATIENCE_S = 8.0


class Changes:
    def __init__(self, products: Products, readiness: Readiness, clock: Clock) -> None:
        self._products, self._readiness, self._clock = products, readiness, clock
        self._waiting: list[tuple[Plant, ChangeProduct, float]] = []

    def request(self, plant: Plant, command: ChangeProduct) -> None:
        self._products.request(command.product)
        self._waiting.append((plant, command, self._clock.now() + _CAMERA_PATIENCE_S))

    def answer(self) -> None:
        """A change has succeeded when both its model and its camera features are in force."""
        waiting, self._waiting = self._waiting, []
        for plant, command, give_up_at in waiting:
            if command.product != self._products.name:
                plant.reply(Reply(command.id, "A later command asked for another product."))
            elif self._is_under_way(give_up_at):
                self._waiting.append((plant, command, give_up_at))
            else:
                obstacle = self._readiness.obstacle
                plant.reply(Reply(command.id, obstacle.detail if obstacle else None))

    def _is_under_way(self, give_up_at: float) -> bool:
        if self._products.obstacle:
            return self._products.state is ProductState.CHANGING
        return self._readiness.camera is not CameraState.UP and self._clock.now() < give_up_at
