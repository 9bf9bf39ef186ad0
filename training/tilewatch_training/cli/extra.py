"""Turns a missing library of the `train` extra into advice."""

from collections.abc import Iterator
from contextlib import contextmanager

from tilewatch.errors import TilewatchError


@contextmanager
def train_extra() -> Iterator[None]:
    """Wrap the imports of a command that needs the extra."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise TilewatchError(
            f"This command needs the `train` extra ({error.name} is not installed). "
            'In the tilewatch checkout, run: pip install ".[train]"'
        ) from None
