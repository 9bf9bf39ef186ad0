"""A PLC that follows the Modbus part of docs/plc.md, and the station's server as that PLC meets it."""

from rig.modbus import ANSWER, id_words, verdict_in
from simulation.plant import Plc
from tilewatch.plant.modbus.plant import Client
from tilewatch.records.plant import Connected

_TURN_S = 0.1
_OPENS_AFTER_S = 0.9


class Server:
    """Stands for the real Server around the real plant."""

    def __init__(self, world, plant):
        self.plant, self.is_listening, self.paused_until = plant, False, 0
        self._world, self._is_ended = world, False
        world.after(_OPENS_AFTER_S, self._turn)

    def end(self):
        self._is_ended, self.is_listening = True, False

    def _turn(self):
        if self._is_ended:
            return
        if self._world.time >= self.paused_until:
            self.plant.stalls.turned()
            if not self.is_listening:
                self.is_listening = True
                self.plant.tell(Connected())
        self._world.at(max(self.paused_until, self._world.time + _TURN_S), self._turn)


class ModbusPlc(Plc):
    """In every cycle it reads the answer and then writes its registers, whether or not they have changed."""

    def __init__(self, world, changeover_s, holds_counter):
        """One that `holds_counter` does not write 0 after a trigger that the station has heard."""
        super().__init__(world, changeover_s)
        self.server, self._client = None, None
        self._last_counter = self._last_heard = 65500
        self._holds_counter, self._cycle_s = holds_counter, world.between(0.01, 0.03)
        self._counter, self._id, self._is_heard = 0, id_words(""), False
        self._triggered_part = None
        world.after(0, self._cycle)

    def disconnect(self):
        self._client = None
        if not self._is_heard:
            # It never sends a trigger after a reconnect.
            self._counter = 0

    def restart(self):
        """It comes back with the worst counter, so that its next is the one that the station has."""
        self._is_heard = False
        self.disconnect()
        self._last_counter = self._last_heard - 1

    def _trigger(self):
        if self._client:
            self._triggered_part, self._is_heard = self.part, False
            self._counter = self._last_counter = self._last_counter % 65535 + 1
            self._id = id_words(f"P{self.part}")

    def _stop_waiting(self):
        if not (self._holds_counter and self._is_heard):
            self._counter = 0

    def _cycle(self):
        world, server = self._world, self.server
        if not (server and server.is_listening) or self.ails["cut off"]:
            self.disconnect()
            world.after(world.between(0.05, 2), self._cycle)
            return
        self._client = self._client or Client("plc", world.time, connected_at=world.time)
        self._exchange(server, self._client, [self._counter, *[0] * 9, *self._id])

    def _exchange(self, server, client, words):
        """What was sent to a station that stands still waits in its socket."""
        world = self._world
        if world.time < server.paused_until:
            world.at(server.paused_until, self._exchange, server, client, words)
            return
        if server.is_listening and client is self._client:
            client.heard_at = world.time
            verdict = verdict_in(server.plant.read(client, ANSWER, 6))
            server.plant.write(client, 0, words)
            self._last_heard = words[0] or self._last_heard
            if self._is_waiting and self._counter and self._triggered_part == self.part:
                if verdict["n"] == self._counter:
                    self._is_heard = True
                    self._finish(self.part, verdict)
                elif words[0] == self._counter and not self._is_heard:
                    self._is_heard = True
                    self._pulse_soon()
        else:
            self.disconnect()
        world.after(self._cycle_s, self._cycle)
