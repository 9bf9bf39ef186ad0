"""Runs the real acquisition logic against the camera, as the camera process and its supervisor do."""

from collections import deque
from contextlib import contextmanager

from tilewatch.cameras.acquisition import acquire
from tilewatch.cameras.settings import CameraSettings
from tilewatch.cameras.source import Arrival
from tilewatch.cameras.stream import Stream
from tilewatch.errors import CameraError
from tilewatch.records.camera import Down, TriggerMode

_OPEN_TIMEOUT_S = CameraSettings.model_fields["open_timeout_s"].default
_PROMPT_S = 0.06
_SOURCES = {TriggerMode.SOFTWARE: "software", TriggerMode.HARDWARE: "line", TriggerMode.FREE: "free"}


class CameraProcess:
    """The core's Camera, and the acquisition's Controls.

    A register takes time to answer. So the process has a time of its own, which runs ahead of the world's
    while it works, and what it does meanwhile is put on the agenda.
    """

    name, has_software_trigger = "camera", True

    def __init__(self, world, camera, mode, post):
        self.has_latch, self.imaging = camera.make.has_clock, {}
        self._world, self._camera, self._mode, self._post = world, camera, mode, post
        self._steps = self._wait = None
        self._time = self._empty_at = self._alarm = 0
        self._is_ended = False
        camera.on_frame = self._frame_came
        world.after(world.between(0.4, 0.9), self._open)

    def request(self, request):
        if self._steps:
            self._requests.append(request)
            self._wake_at(self._world.time + (2e-4 if self._wait.is_idle else self._world.between(0, 0.025)))

    def set_up_for(self, _):
        return 0

    def stand_still(self, seconds):
        self._empty_at = self._empty_at if self._camera.received else self._world.time
        self._time = max(self._time, self._world.time + seconds)

    def crash(self, cause="The camera process crashed."):
        if self._steps:
            self._close()
            self._report(Down(cause))
            self._world.after(self._world.between(0.6, 1.2), self._open)

    def end(self):
        self._close()
        self._is_ended = True

    def now(self):
        return self._time

    def trigger(self):
        self._world.at(self._register(), self._camera.trigger, "software")

    def latch(self):
        self._latched = self._camera.ticks(self._register())

    def latched_ticks(self):
        self._register()
        return self._latched

    def probe(self):
        self._register()

    def restart(self, by_software):
        self._world.at(self._register(), self._camera.stop)
        self._time += self._camera.make.restart_s
        self._world.at(self._time, self._camera.start, "software" if by_software else _SOURCES[self._mode])
        if not self._camera.ails["stall lasts"]:
            self._camera.ails["stalled"] = 0

    def switch_trigger(self, by_software):
        if not self._camera.make.locks_trigger_source:
            self._world.at(self._register(), self._camera.switch, "software" if by_software else "line")
        return not self._camera.make.locks_trigger_source

    @contextmanager
    def dimmed(self):
        self._world.at(self._register(), setattr, self._camera, "is_dimmed", True)
        try:
            yield
        finally:
            self._world.at(self._time, setattr, self._camera, "is_dimmed", False)

    def _register(self):
        """Returns the moment at which the camera acts."""
        if self._camera.ails["unplugged"]:
            raise CameraError("The camera stopped answering.")
        takes_s = self._world.between(2e-4, 0.15 if self._camera.ails["slow registers"] else 6e-4)
        self._time += takes_s
        return self._time - self._world.between(0, takes_s)

    def _open(self):
        if not self._is_ended:
            self._time = self._empty_at = max(self._time, self._world.time)
            self._requests = deque()
            self._steps = acquire(
                self._mode, Stream(self, self.now), self._requests, self._report, _OPEN_TIMEOUT_S
            )
            self._step(None)

    def _close(self):
        if steps := self._steps:
            self._steps = None
            steps.close()
            self._world.at(self._time, self._camera.stop)

    def _report(self, event):
        self._world.at(self._time + 1e-4, self._post, event)

    def _frame_came(self):
        if self._steps and not self._wait.is_idle:
            if self._time <= self._world.time and len(self._camera.received) == 1:
                self._empty_at = self._world.time
            self._wake_at(self._world.time)

    def _wake_at(self, time):
        if (time := max(time, self._time)) < self._alarm:
            self._alarm = time
            self._world.at(time, self._wake, time)

    def _wake(self, time):
        if time != self._alarm or not self._steps:
            return None
        if self._time > time:
            self._alarm = self._time
            return self._world.at(self._time, self._wake, self._time)
        self._time = now = self._world.time
        if not self._camera.received:
            self._empty_at = now
            return self._step(now)
        delivery, pixels = self._camera.received.popleft()
        return self._step(
            Arrival(delivery, now if now - self._empty_at < _PROMPT_S else self._empty_at, now, pixels)
        )

    def _step(self, came):
        try:
            self._wait = wait = self._steps.send(came)
        except CameraError as error:
            return self.crash(str(error))
        self._alarm = float("inf")
        is_due = self._camera.received or (wait.is_idle and self._requests)
        return self._wake_at(self._time if is_due else wait.until)
