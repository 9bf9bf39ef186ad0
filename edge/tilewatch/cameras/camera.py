"""Keeps a camera running, by starting its process again whenever it fails."""

import threading
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace

from tilewatch.cameras.process import CameraProcess
from tilewatch.cameras.settings import CameraSettings
from tilewatch.errors import CameraError
from tilewatch.records.camera import CameraEvent, CameraRequest, Down, Up

_RETRY_S = 0.5


class Camera:
    """Calls `report` from a thread of its own. A request that meets a Down is never answered."""

    def __init__(self, settings: CameraSettings, report: Callable[[CameraEvent], None]) -> None:
        self._settings, self._setup = settings, 0
        self._report = report
        self._process: CameraProcess | None = None
        self._closing = threading.Event()
        self._lock = threading.Lock()
        self._thread = threading.Thread(target=self._supervise, name="camera", daemon=True)
        self._thread.start()

    def request(self, request: CameraRequest) -> None:
        if process := self._process:
            process.send(request)

    def reconfigure(self, settings: CameraSettings) -> int:
        """Restart, if the settings differ. Returns the `setup` that Up has once they are in force."""
        if settings != self._settings:
            with self._lock:
                self._settings, self._setup = settings, self._setup + 1
                self._hang_up()
        return self._setup

    def close(self) -> None:
        with self._lock:
            self._closing.set()
            self._hang_up()
        self._thread.join()

    def _hang_up(self) -> None:
        if self._process:
            self._process.hang_up()

    def _supervise(self) -> None:
        while not self._closing.is_set():
            setup = self._setup
            try:
                was_up = self._run_once(setup)
            except Exception as error:  # Without this thread the camera would never come back.
                self._report(Down(f"Cannot run the camera's process: {error}. Check free memory."))
                was_up = False
            if not was_up and setup == self._setup:
                self._closing.wait(_RETRY_S)

    def _run_once(self, setup: int) -> bool:
        with self._lock:
            if self._closing.is_set() or setup != self._setup:
                return False
            process = self._process = CameraProcess(self._settings)
        was_up = is_up = False
        with closing(process):
            try:
                for event in process.reports():
                    is_up = isinstance(event, Up) or (is_up and not isinstance(event, Down))
                    was_up = was_up or is_up
                    self._report(replace(event, setup=setup) if isinstance(event, Up) else event)
                    del event  # It may hold a frame's slot.
            except CameraError as error:
                # Said before the wait for a hung process to end.
                self._report(Down(str(error)))
            else:
                if is_up and setup == self._setup:
                    self._report(Down("The camera process ended. It is being started again."))
        return was_up
