"""Streams work through a few threads."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Answer = TypeVar("Answer")

_MAX_CORES = 16
_MAX_STREAMS = 4
"""Each holds a frame, so this bounds the memory."""


def usable_cores() -> int:
    return min(len(os.sched_getaffinity(0)), _MAX_CORES)


def in_order(job: Callable[[Item], Answer], items: Iterable[Item]) -> Iterator[Answer]:
    """The answers in the order of the items. Only a few are ever held, so frames can be streamed."""
    streams = min(usable_cores(), _MAX_STREAMS)
    running: deque[Future[Answer]] = deque()
    with ThreadPoolExecutor(streams) as pool:
        for item in items:
            running.append(pool.submit(job, item))
            if len(running) > streams:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
