"""Recognises a lack of memory, which each library reports in its own way."""

import errno
import re

from tilewatch.errors import OutOfMemory, TilewatchError

_WORDS = re.compile(
    # OpenCV, C++, LiteRT and TensorFlow; Python, for a thread's stack; and the loader, for a library.
    r"insufficient memory|bad_alloc|failed to allocate|cannot allocate memory|out of memory|OOM when"
    r"|can't start new thread|failed to map segment",
    re.IGNORECASE,
)


def is_out_of_memory(error: BaseException | None) -> bool:
    """Also if the error was raised in place of one that says so, such as by code that blames a file."""
    while error:
        if isinstance(error, MemoryError | OutOfMemory) or getattr(error, "errno", None) == errno.ENOMEM:
            return True
        # Our own messages, and the system's, quote the names of users' files.
        if (
            not isinstance(error, TilewatchError)
            and not getattr(error, "filename", None)
            and _WORDS.search(str(error))
        ):
            return True
        error = error.__cause__ or error.__context__
    return False
