"""Carries out what arrives on `command`, and answers on `reply`."""

import time
from typing import Any

from tilewatch.daemon.outbox import Outbox
from tilewatch.daemon.products import Products
from tilewatch.plant.mqtt.link import Link
from tilewatch.plant.mqtt.messages import ChangeProduct, CommandId, MalformedMessage, encode, parse_command

_CAMERA_PATIENCE_S = 8.0


class Commands:
    def __init__(self, link: Link, products: Products, outbox: Outbox) -> None:
        self._link, self._products, self._outbox = link, products, outbox
        self._changes: list[tuple[ChangeProduct, float]] = []

    def obey(self, payload: bytes) -> None:
        """Raises MalformedMessage, after replying so."""
        try:
            command = parse_command(payload)
        except MalformedMessage as error:
            self._reply(error.command_id, f"The command was refused: {error}.")
            raise
        if isinstance(command, ChangeProduct):
            self._products.request(command.product)
            self._changes.append((command, time.monotonic() + _CAMERA_PATIENCE_S))
        else:
            coming = self._outbox.resend(command.from_seq, command.to_seq)
            self._reply(command.id, None, from_seq=coming.start, count=len(coming))

    def answer_changes(self, camera_problem: str | None) -> None:
        """A change of product has succeeded when both its model and its camera features are in force."""
        waiting = []
        for command, give_up_at in self._changes:
            obstacle = self._products.obstacle
            if command.product != self._products.name:
                self._reply(command.id, "A later command asked for another product.")
            elif self._products.is_changing or (
                camera_problem and not obstacle and time.monotonic() < give_up_at
            ):
                waiting.append((command, give_up_at))
            else:
                self._reply(command.id, obstacle[1] if obstacle else camera_problem)
        self._changes = waiting

    def _reply(self, command_id: CommandId | None, error: str | None, **fields: Any) -> None:
        outcome = {"ok": False, "error": error} if error else {"ok": True}
        self._link.publish("reply", encode({"id": command_id, **outcome, **fields}))
