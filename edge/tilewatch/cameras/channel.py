"""The link between a camera process and its supervisor: small messages, and pixels in shared memory."""

import ctypes
import math
import mmap
import os
import pickle
import select
import socket
import weakref
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any

import numpy as np

from tilewatch.records import Pixels
from tilewatch.records.camera import Frame

SLOTS = 12
"""More frames than inspection, the recorder and the page can hold between them. Unused slots cost nothing."""

# A line that keeps up turns these few over. The rest serve a burst, and give their memory back after it.
_STANDING_SLOTS = 3
_MAX_MESSAGE_BYTES = 2**18


class Sign(Enum):
    """Of life, from the camera process."""

    ALIVE = auto()
    BUSY = auto()
    """A slow step follows."""


@dataclass(frozen=True)
class SharedFrame:
    """A Frame on its way between the processes, with the place of its pixels."""

    frame: Frame
    slot: int
    shape: tuple[int, ...]
    dtype: str


def _nameless_memory() -> int:
    """Through libc, because Pythons built for old systems, such as conda's, have no `os.memfd_create`."""
    close_on_exec = 1
    descriptor: int = ctypes.CDLL(None, use_errno=True).memfd_create(b"tilewatch-frame", close_on_exec)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor


class Channel:
    """One end of the link. The memory has no name, so it goes with the last process that uses it."""

    def __init__(self, descriptors: list[int]) -> None:
        self._socket = socket.socket(fileno=descriptors[0])
        self._memory = descriptors[1:]
        self._in_use = mmap.mmap(self._memory[SLOTS], SLOTS)
        self._maps: dict[int, mmap.mmap] = {}

    @classmethod
    def create(cls) -> tuple["Channel", list[int]]:
        """The supervisor's end, and the descriptors of the other. The caller closes the first of those."""
        memory = [_nameless_memory() for _ in range(SLOTS + 1)]
        try:
            os.ftruncate(memory[SLOTS], SLOTS)
            ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        except OSError:
            for descriptor in memory:
                os.close(descriptor)
            raise
        return cls([ours.detach(), *memory]), [theirs.detach(), *memory]

    def send(self, message: object, wait: bool = True) -> None:
        self._socket.send(pickle.dumps(message), 0 if wait else socket.MSG_DONTWAIT)

    def ready(self, timeout_s: float) -> bool:
        return bool(select.select([self._socket], [], [], timeout_s)[0])

    def receive(self) -> Any:
        """The next message. Raises EOFError once the other end has gone."""
        return pickle.loads(self._socket.recv(_MAX_MESSAGE_BYTES))

    def hang_up(self) -> None:
        """Make `receive` raise at both ends."""
        self._socket.shutdown(socket.SHUT_RDWR)

    def claim(self, shape: tuple[int, ...], dtype: str) -> tuple[int, Pixels] | None:
        """In the camera process: the first free slot and an array to fill, or None if all are in use.

        The slot stays free, and the array good only until the next call, unless it is lent.
        """
        slot = self._in_use.find(b"\0", 0)
        if slot < 0:
            return None
        return slot, self._array(slot, shape, dtype, mmap.ACCESS_WRITE)

    def lend(self, frame: Frame, slot: int) -> None:
        """In the camera process: send a frame whose pixels lie in a slot."""
        assert frame.pixels is not None
        self._in_use[slot] = 1
        self.send(SharedFrame(replace(frame, pixels=None), slot, frame.pixels.shape, frame.pixels.dtype.name))

    def trim(self) -> None:
        """In the camera process: release the memory that a burst has left."""
        for slot in range(_STANDING_SLOTS, SLOTS):
            if not self._in_use[slot]:
                os.ftruncate(self._memory[slot], 0)

    def borrow(self, shared: SharedFrame) -> Pixels:
        """In the supervisor: the pixels, read-only. Their slot is free again when the last view has gone."""
        pixels = self._array(shared.slot, shared.shape, shared.dtype, mmap.ACCESS_READ)
        weakref.finalize(pixels, self._in_use.__setitem__, shared.slot, 0)
        return pixels

    def _array(self, slot: int, shape: tuple[int, ...], dtype: str, access: int) -> Pixels:
        size = math.prod(shape) * np.dtype(dtype).itemsize
        memory = self._maps.get(slot)
        if memory is None or len(memory) < size:
            if access == mmap.ACCESS_WRITE:
                os.ftruncate(self._memory[slot], size)
            memory = mmap.mmap(self._memory[slot], size, access=access)
        if slot < _STANDING_SLOTS:
            self._maps[slot] = memory
        return np.ndarray(shape, dtype, memory)

    def close(self) -> None:
        """Borrowed pixels stay valid."""
        self._socket.close()
        self._maps.clear()
        for descriptor in self._memory:
            os.close(descriptor)
