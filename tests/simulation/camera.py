"""A camera and its cable."""

from collections import Counter, deque
from dataclasses import dataclass, replace

import numpy as np

from tilewatch.cameras.source import Delivery
from tilewatch.records import Problem, Reason

SHAPE = (96, 64)
NOTHING, STALE = "nothing", "stale pixels"

_SIZE = SHAPE[0] * SHAPE[1]
_SCENES = np.random.default_rng(0).integers(40, 200, 2**20 + _SIZE, np.uint8)
_NOISE = np.random.default_rng(1).integers(0, 4, 2**20 + _SIZE, np.uint8)
_FREE_RUN_S = 0.2
_INCOMPLETE = Problem(Reason.INCOMPLETE_FRAME, "Part of the frame was lost.")


class Picture(np.ndarray):
    """`shows` is the truth, which only the model of the inspection may look at."""

    shows = None


@dataclass(frozen=True)
class Make:
    """How cameras differ."""

    has_clock: bool
    transfer_s: float
    ticks_per_s: float = 1e6
    restart_s: float = 0.02
    ignores_triggers_when_busy: bool = False
    frames_outlast_a_restart: bool = True
    ids_restart: bool = False
    skips_ids: bool = False
    locks_trigger_source: bool = False


class Camera:
    """`ails` counts the faults in force. The frame's `source` carries the truth into its result."""

    def __init__(self, world, make, plc):
        self.make, self.ails = make, Counter()
        self.received = deque()
        self.on_frame = lambda: None
        self.awaited_until = 0
        self.clock_offset_s = world.between(0, 1000)
        self.delay_s = 0
        self.is_dimmed = False
        self._world, self._plc = world, plc
        self._source = None
        self._stream = self._frame_id = self._exposures = 0
        self._busy_until = self._cable_free_at = 0
        self._last_pixels = self._held = None

    def ticks(self, time):
        return int((time + self.clock_offset_s) * self.make.ticks_per_s)

    def stop(self):
        self._source = None
        self._stream += 1

    def start(self, source):
        self._source = source
        self._frame_id = 0 if self.make.ids_restart else self._frame_id
        self.received.clear()
        if source == "free":
            self._run_freely(self._stream)

    def switch(self, source):
        self._source = self._source and source

    def trigger(self, source):
        """`source` is software or line, or None for a frame that the camera starts by itself."""
        if self._source is None or source not in (None, self._source):
            return
        if source == "software" and self.make.skips_ids:
            self._take_id()
        now = self._world.time
        if now >= self._busy_until or not self.make.ignores_triggers_when_busy:
            start = max(now, self._busy_until)
            self._busy_until = start + self.make.transfer_s
            is_awaited = source == "software" or (source == "line" and now < self.awaited_until)
            self._world.at(start + 2e-5, self._expose, self._stream, is_awaited)

    def _run_freely(self, stream):
        if stream == self._stream:
            self.trigger(None)
            self._world.after(_FREE_RUN_S, self._run_freely, stream)

    def _take_id(self):
        self._frame_id = self._frame_id % 65535 + 1
        return self._frame_id

    def _expose(self, stream, is_awaited):
        if stream != self._stream or self.ails["unplugged"] or self.ails["stalled"]:
            return
        world, pixels = self._world, self._picture()
        ticks = self.ticks(world.time) if self.make.has_clock else None
        frame = Delivery(str(pixels.shows), self._take_id(), ticks, shape=SHAPE), pixels
        # Without a clock, a frame that nobody awaits and that is then held up leaves no trace of any kind.
        may_be_held_up = self.make.has_clock or is_awaited
        held, self._held = self._held if self.ails["behind"] else None, None
        if held:
            self._send(stream, held, self.delay_s)
        if self.ails["behind"] and may_be_held_up:
            self._held = frame
        else:
            self._send(stream, frame, self.delay_s if may_be_held_up else 0)

    def _send(self, stream, frame, delay_s):
        world = self._world
        if self.ails["dropping"]:
            return
        if self.ails["incomplete"]:
            frame = replace(frame[0], problem=_INCOMPLETE), None
        takes_s = self.make.transfer_s + world.between(0, 0.002) + delay_s
        self._cable_free_at = max(world.time + takes_s, self._cable_free_at + self.make.transfer_s / 2)
        world.at(self._cable_free_at, self._arrive, stream, frame)

    def _picture(self):
        self._exposures += 1
        part = self._plc.in_view
        scene, noise = (0 if part is None else 7919 * (part + 1) % 2**20), 104729 * self._exposures % 2**20
        pixels = (_SCENES[scene : scene + _SIZE] + _NOISE[noise : noise + _SIZE]).reshape(SHAPE).view(Picture)
        pixels.shows = NOTHING if part is None or self.is_dimmed else part
        if self.is_dimmed:
            pixels[:] = 0
        if self._last_pixels is not None and (self.ails["frozen"] or self.ails["half frozen"]):
            top = 0 if self.ails["frozen"] else SHAPE[0] // 2
            # What is black in every frame shows nothing of any part, fresh or not.
            pixels.shows = STALE if self._last_pixels[top:].any() else NOTHING
            pixels[top:] = self._last_pixels[top:]
        self._last_pixels = pixels
        return pixels

    def _arrive(self, stream, frame):
        survives = stream == self._stream or self.make.frames_outlast_a_restart
        if self._source and survives and not self.ails["unplugged"]:
            self.received.append(frame)
            self.on_frame()
