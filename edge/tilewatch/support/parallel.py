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


def single_threads(count: int, name: str) -> list[ThreadPoolExecutor]:
    """Pools of one thread each. If there is one for every core, each stays on its own.

    Linux often wakes two threads on one core, and takes milliseconds to move one of them to an idle one.
    """
    threads = [ThreadPoolExecutor(1, f"{name}-{n}") for n in range(count)]
    cores = sorted(os.sched_getaffinity(0))
    if count == len(cores):
        for thread, core in zip(threads, cores, strict=True):
            thread.submit(os.sched_setaffinity, 0, [core])
    return threads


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
