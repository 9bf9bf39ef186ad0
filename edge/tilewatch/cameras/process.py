"""One life of the camera process, as its supervisor sees it."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

from tilewatch.cameras.channel import Channel, SharedFrame, Sign
from tilewatch.cameras.settings import CameraSettings
from tilewatch.errors import CameraError
from tilewatch.records.camera import Down, Link, Survey, Up

_SLOW_S = 30.0
# Longer than a GigE producer goes on asking an absent camera, so that its own error is heard.
_SILENCE_S = 3.0
_EXIT_S = 0.3
# A camera that is cut off while it closes stays locked, or streams on.
_CLOSE_S = 5.0


@dataclass(frozen=True)
class LinkTest:
    settings: CameraSettings


Job: TypeAlias = CameraSettings | LinkTest | Path
"""Run a camera, measure its link, or list the cameras that the producer at a path sees."""


class CameraProcess:
    """It is killed when the thread that made it ends, so that thread must also close it."""

    def __init__(self, job: Job) -> None:
        self._job, self._is_hung = job, False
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
            patience_s = running_s if is_up and report is not Sign.BUSY else opening_s
            if isinstance(report, SharedFrame):
                yield replace(report.frame, pixels=self._channel.borrow(report))
            elif not isinstance(report, Sign):
                yield report
        self._is_hung = True
        remedy = (
            "raise `camera.open_timeout_s` if it is only slow" if patience_s == opening_s else "update it"
        )
        raise CameraError(f"The camera's producer hung for {patience_s:g} s. If that recurs, {remedy}.")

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
            self._process.wait(0 if self._is_hung else _CLOSE_S)
        self._process.kill()
        self._process.wait()
        self._channel.close()


def list_cameras(producer: Path) -> Survey:
    survey: Survey = _ask(producer)
    return survey


def measure_link(settings: CameraSettings) -> Link | None:
    """None unless it is a GigE camera."""
    link: Link | None = _ask(LinkTest(settings))
    return link


def _ask(job: Job) -> Any:
    with closing(CameraProcess(job)) as process:
        report = next(process.reports(), Down("The producer gave no answer. Is it a GenTL producer?"))
    if isinstance(report, Down):
        raise CameraError(report.cause)
    return report
