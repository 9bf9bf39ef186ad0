"""Keeps a camera running, by starting its process again whenever it fails."""

import threading
from collections.abc import Callable
from contextlib import closing

from tilewatch.cameras.events import CameraError, CameraEvent, Down, Expose, Up, Watch
from tilewatch.cameras.process import CameraProcess
from tilewatch.cameras.settings import CameraSettings

_RETRY_S = 0.5


class Camera:
    """Calls `report` from a thread of its own. A request that meets a Down is never answered."""

    def __init__(self, settings: CameraSettings, report: Callable[[CameraEvent], None]) -> None:
        self.settings = settings
        self._report = report
        self._process: CameraProcess | None = None
        self._closing = threading.Event()
        self._lock = threading.Lock()
        self._thread = threading.Thread(target=self._supervise, name="camera", daemon=True)
        self._thread.start()

    def request(self, request: Expose | Watch) -> None:
        if process := self._process:
            process.send(request)

    def reconfigure(self, settings: CameraSettings) -> None:
        """Restart with other settings. Up says which settings it is about."""
        with self._lock:
            self.settings = settings
            if self._process:
                self._process.hang_up()

    def close(self) -> None:
        self._closing.set()
        self.reconfigure(self.settings)
        self._thread.join()

    def _supervise(self) -> None:
        while not self._closing.is_set():
            settings = self.settings
            try:
                was_up = self._run_once(settings)
            except Exception as error:  # Without this thread the camera would never come back.
                self._report(Down(f"Cannot run the camera's process: {error}. Check free memory."))
                was_up = False
            if not was_up and settings is self.settings:
                self._closing.wait(_RETRY_S)

    def _run_once(self, settings: CameraSettings) -> bool:
        with self._lock:
            if self._closing.is_set() or settings is not self.settings:
                return False
            process = self._process = CameraProcess(settings)
        was_up = is_up = False
        with closing(process):
            try:
                for event in process.reports():
                    is_up = isinstance(event, Up) or (is_up and not isinstance(event, Down))
                    was_up = was_up or is_up
                    self._report(event)
                    del event  # It may hold a frame's slot.
            except CameraError as error:
                # Said before the wait for a hung process to end.
                self._report(Down(str(error)))
            else:
                if is_up and settings is self.settings:
                    self._report(Down("The camera process ended. It is being started again."))
        return was_up
