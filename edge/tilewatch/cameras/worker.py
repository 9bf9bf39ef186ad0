"""The camera process. Producers hang, leak and crash, so it recovers from nothing: it is started afresh."""

import ctypes
import os
import signal
import sys
import time
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from tilewatch.cameras.acquisition import acquire
from tilewatch.cameras.channel import Channel, Sign
from tilewatch.cameras.discovery import CameraAbsent, Producer
from tilewatch.cameras.gentl import GenTLSource, explain
from tilewatch.cameras.process import Job, LinkTest
from tilewatch.cameras.pump import Pump
from tilewatch.cameras.replay import FolderSource
from tilewatch.cameras.settings import CameraSettings
from tilewatch.cameras.stream import Stream
from tilewatch.errors import OutOfMemory, TilewatchError
from tilewatch.records.camera import Down, TriggerMode

_PR_SET_PDEATHSIG = 1
_SEARCH_EVERY_S = 0.4
_SEARCH_FOR_S = 30


def _open(settings: CameraSettings, channel: Channel, opened: ExitStack) -> GenTLSource:
    assert settings.producer
    progress = partial(channel.send, Sign.BUSY)
    producer = Producer(settings.producer, progress)
    opened.callback(producer.close)
    give_up_at = time.monotonic() + _SEARCH_FOR_S
    while True:
        try:
            camera = GenTLSource(*producer.open(settings.serial), progress)
        except CameraAbsent as error:
            if time.monotonic() > give_up_at:
                raise
            channel.send(Down(str(error)))
            time.sleep(_SEARCH_EVERY_S)
        else:
            opened.callback(camera.close)
            camera.set_up(settings)
            return camera


def _work(job: Job, channel: Channel, opened: ExitStack) -> None:
    pump = Pump(channel)
    if isinstance(job, Path):
        channel.send(Producer(job, partial(channel.send, Sign.BUSY)).survey())
    elif isinstance(job, LinkTest):
        channel.send(_open(job.settings, channel, opened).measure_link())
    elif job.replay:
        folder = FolderSource(job.replay, job.replay_fps if job.mode is TriggerMode.FREE else None)
        pump.run(folder, folder.answer(pump.requests, pump.report))
    else:
        camera = _open(job, channel, opened)
        stream = Stream(camera, time.monotonic)
        pump.run(camera, acquire(job.mode, stream, pump.requests, pump.report, job.open_timeout_s))


def main() -> None:
    # An orphan stuck inside the producer would keep the camera from the next daemon.
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    channel = Channel([int(descriptor) for descriptor in sys.argv[1:]])
    with ExitStack() as opened, suppress(EOFError, ConnectionError):
        job = channel.receive()
        channel.send(Sign.ALIVE)
        try:
            _work(job, channel, opened)
        except TilewatchError as error:
            channel.send(Down(str(error)))
        except MemoryError:
            channel.send(Down(str(OutOfMemory("run the camera"))))
        except Exception as error:  # GenApi, GenTL and harvesters have no exception class in common.
            channel.send(Down(explain(error)))
        # The supervisor then waits for the camera to close, and does not take the silence for a hang.
        channel.hang_up()
    # harvesters' finalisers can crash on a camera that has gone.
    os._exit(0)


if __name__ == "__main__":
    main()
