"""Tells glibc's allocator what to do with freed memory. Both calls act on the whole process."""

import ctypes

_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3
_MIB = 2**20


def keep_freed_memory() -> None:
    """For streams of files. Faulting in fresh pages for each frame takes longer than reading a BMP."""
    for option, size in ((_M_TRIM_THRESHOLD, 256), (_M_TOP_PAD, 64), (_M_MMAP_THRESHOLD, 32)):
        ctypes.CDLL(None).mallopt(option, size * _MIB)


def return_freed_memory() -> None:
    """glibc would keep what each retired model has freed, in the arenas of threads that have ended."""
    ctypes.CDLL(None).malloc_trim(0)
