"""One life of the camera process, as its supervisor sees it."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from tilewatch.cameras.channel import Channel, SharedFrame
from tilewatch.cameras.settings import CameraSettings
from tilewatch.errors import CameraError
from tilewatch.records.camera import Down, Up

_SLOW_S = 30.0
_SILENCE_S = 2.0
_EXIT_S = 0.3


class CameraProcess:
    """It is killed when the thread that made it ends, so that thread must also close it."""

    def __init__(self, job: CameraSettings | Path) -> None:
        self._job = job
        self._channel, descriptors = Channel.create()
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "tilewatch.cameras.worker", *map(str, descriptors)],
                stdin=subprocess.DEVNULL,
                pass_fds=descriptors,
                env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
                # Ctrl-C is for the daemon, which first finishes the part in progress.
                start_new_session=True,
            )
        except OSError:
            self._channel.close()
            raise
        finally:
            os.close(descriptors[0])
        self.send(job)

    def send(self, message: object) -> None:
        """Never waits. A process that does not take the message is about to be reported as lost."""
        with suppress(OSError):
            self._channel.send(message, wait=False)

    def reports(self) -> Iterator[Any]:
        """What the process reports, until it ends. Raises CameraError if it hangs or crashes."""
        # Importing, listing cameras and decoding a large file can all be slow without being stuck.
        opening_s = running_s = _SLOW_S
        if isinstance(self._job, CameraSettings) and self._job.producer:
            opening_s, running_s = self._job.open_timeout_s, _SILENCE_S
        patience_s, is_up = _SLOW_S, False
        while self._channel.ready(patience_s):
            try:
                report = self._channel.receive()
            except (EOFError, ConnectionError):
                self._check_exit()
                return
            is_up = is_up or isinstance(report, Up)
            patience_s = running_s if is_up else opening_s
            if isinstance(report, SharedFrame):
                yield replace(report.frame, pixels=self._channel.borrow(report))
            elif report is not None:
                yield report
        remedy = "" if is_up else " If it is only slow to open, raise `camera.open_timeout_s`."
        raise CameraError(
            f"The camera's producer hung for {patience_s:g} s. Check the camera's cable.{remedy}"
        )

    def _check_exit(self) -> None:
        with suppress(subprocess.TimeoutExpired):
            if status := self._process.wait(_EXIT_S):
                how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
                raise CameraError(f"The camera process crashed ({how}). If it recurs, update the producer.")

    def hang_up(self) -> None:
        """Ask the process to end. Any thread may call this."""
        with suppress(OSError):
            self._channel.hang_up()

    def close(self) -> None:
        self.hang_up()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_EXIT_S)
        self._process.kill()
        self._process.wait()
        self._channel.close()


def list_cameras(producer: Path) -> list[dict[str, str]]:
    """The serial, vendor, model and transport of each camera that a producer sees."""
    with closing(CameraProcess(producer)) as process:
        report = next(process.reports(), Down(f"{producer} gave no answer. Is it a GenTL producer?"))
    if isinstance(report, Down):
        raise CameraError(report.cause)
    return list(report)
