"""The camera process. Producers hang, leak and crash, so it recovers from nothing: it is started afresh."""

import ctypes
import os
import signal
import sys
import time
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from tilewatch.cameras.acquisition import acquire
from tilewatch.cameras.channel import Channel
from tilewatch.cameras.gentl import CameraAbsent, GenTLSource, Producer
from tilewatch.cameras.pump import Pump
from tilewatch.cameras.replay import FolderSource
from tilewatch.cameras.settings import CameraSettings
from tilewatch.cameras.stream import Stream
from tilewatch.errors import OutOfMemory, TilewatchError
from tilewatch.records.camera import Down, TriggerMode

_PR_SET_PDEATHSIG = 1
_SEARCH_EVERY_S = 0.4
_SEARCH_FOR_S = 30


def _open(settings: CameraSettings, channel: Channel) -> GenTLSource:
    assert settings.producer
    producer = Producer(settings.producer)
    give_up_at = time.monotonic() + _SEARCH_FOR_S
    while True:
        try:
            return GenTLSource(producer, settings, progress=partial(channel.send, None))
        except CameraAbsent as error:
            if time.monotonic() > give_up_at:
                raise
            channel.send(Down(str(error)))
            time.sleep(_SEARCH_EVERY_S)


def _work(job: CameraSettings | Path, channel: Channel) -> None:
    """Run a camera, or list those that the producer at a path sees."""
    if isinstance(job, Path):
        channel.send(Producer(job).cameras())
        return
    pump = Pump(channel)
    if job.replay:
        folder = FolderSource(job.replay, job.replay_fps if job.mode is TriggerMode.FREE else None)
        pump.run(folder, folder.answer(pump.requests, pump.report))
        return
    with closing(_open(job, channel)) as camera:
        stream = Stream(camera, time.monotonic)
        pump.run(camera, acquire(job.mode, stream, pump.requests, pump.report, job.open_timeout_s))


def main() -> None:
    # An orphan stuck inside the producer would keep the camera from the next daemon.
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    channel = Channel([int(descriptor) for descriptor in sys.argv[1:]])
    with suppress(EOFError, ConnectionError):
        job = channel.receive()
        channel.send(None)
        try:
            _work(job, channel)
        except TilewatchError as error:
            channel.send(Down(str(error)))
        except MemoryError:
            channel.send(Down(str(OutOfMemory("run the camera"))))
        except Exception as error:  # GenApi, GenTL and harvesters have no exception class in common.
            said = str(error).partition("\n")[0][:200]
            channel.send(Down(f"The camera stopped answering ({said}). Check its power and cable."))
    # harvesters' finalisers can crash on a camera that has gone.
    os._exit(0)


if __name__ == "__main__":
    main()
