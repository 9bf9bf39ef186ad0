"""A PLC that follows docs/plc.md, and an MES that follows docs/mqtt.md."""

import json
from collections import Counter

_PLC_DEADLINE_S = 1.2
_ASK_AGAIN_S = 2.0


class Plc:
    """Parts are numbered. Each stays in view until its verdict or the PLC's deadline."""

    def __init__(self, world, changeover_s):
        self.part, self.in_view = -1, None
        self.ails = Counter()
        self.pulse = None
        self.on_trigger = self.on_done = lambda *_: None
        self.is_running = True
        self._world, self._changeover_s = world, changeover_s
        self._defective = set()
        self._is_waiting, self._pulse_at = False, 0

    def is_defective(self, part):
        return part in self._defective

    def present_next(self):
        world = self._world
        self.part += 1
        if world.random.random() < (1 if self.ails["bad batch"] else 0.2):
            self._defective.add(self.part)
        if not self.ails["jammed"] or self.in_view is None:
            self.in_view = self.part
        self._is_waiting = True
        self._trigger()
        world.after(_PLC_DEADLINE_S, self._finish, self.part, None)
        self.on_trigger()

    def _trigger(self):
        raise NotImplementedError

    def _stop_waiting(self):
        """A message needs no taking back."""

    def _pulse_soon(self):
        world = self._world
        self._pulse_at = world.time + world.between(0.005, 0.04)
        if self.pulse and not self.ails["wire broken"]:
            world.at(
                self._pulse_at + (world.between(0.1, 0.6) if self.ails["late pulses"] else 0), self.pulse
            )

    def _finish(self, part, verdict):
        if part == self.part and self._is_waiting:
            self._is_waiting = False
            self._stop_waiting()
            self.on_done(part, verdict)
            if self.is_running:
                self._world.at(
                    max(self._pulse_at, self._world.time) + self._world.between(0.02, 0.2), self._move_on
                )

    def _move_on(self):
        if not self.ails["jammed"]:
            self.in_view = None
        self._world.after(self._changeover_s, self.present_next)


class MqttPlc(Plc):
    def __init__(self, world, broker, changeover_s, padding):
        super().__init__(world, changeover_s)
        self.last_trigger, self.triggered_at = b"", 0
        self._broker, self._padding = broker, padding
        broker.listeners["verdict"] = self._hear

    def _trigger(self):
        self._awaited = f'{{"part":"P{self.part}{self._padding}",'.encode(), b'"n":%d}' % self.part
        self.last_trigger, self.triggered_at = b"".join(self._awaited), self._world.time
        self._broker.to_station("trigger", self.last_trigger)
        self._pulse_soon()

    def _hear(self, payload):
        if self._is_waiting and payload.startswith(self._awaited[0]) and payload.endswith(self._awaited[1]):
            self._finish(self.part, json.loads(payload))


class Mes:
    def __init__(self, world, broker):
        self.results, self.reported_lost = set(), set()
        self.on_result = self.check = lambda _: None
        self._world, self._broker = world, broker
        self._complete_to = self._asked_at = 0
        broker.listeners |= {"result": self._take, "status": self._compare, "reply": lambda _: None}

    def resend(self, first, last):
        command = {"id": 1, "command": "resend", "from_seq": first, "to_seq": last}
        self._broker.to_station("command", json.dumps(command).encode())

    def _take(self, payload):
        record = json.loads(payload)
        self.on_result(record["seq"])
        self.check(record)
        self.results.add(record["seq"])

    def _compare(self, payload):
        status = json.loads(payload)
        for first, last in status["lost"]:
            self.reported_lost.update(range(max(first, self._complete_to + 1), last + 1))
        while self._complete_to + 1 in self.results or self._complete_to + 1 in self.reported_lost:
            self._complete_to += 1
        if self._world.time > self._asked_at + _ASK_AGAIN_S:
            for seq in range(self._complete_to + 1, min(status["sent_seq"], self._complete_to + 100) + 1):
                if seq not in self.results and seq not in self.reported_lost:
                    self._asked_at = self._world.time
                    self.resend(seq, seq)
