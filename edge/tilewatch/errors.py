"""Errors that a user can mend. Each message gives the cause and the remedy."""


class TilewatchError(Exception):
    """A failure that the command line reports without a traceback."""

    exit_status = 1


class ConfigError(TilewatchError):
    """Wrong usage or configuration."""

    exit_status = 2


class ImageError(TilewatchError):
    """An image file cannot be read."""


class ModelError(TilewatchError):
    """A model file is missing, damaged, too large or too new."""


class CameraError(TilewatchError):
    """The camera cannot be used."""


class OutOfMemory(TilewatchError):
    """The machine is short of memory, and no file is to blame."""

    def __init__(self, task: str) -> None:
        super().__init__(f"There is not enough memory to {task}. Close other programs, or raise the limit.")


class DataError(TilewatchError):
    """A data set cannot be used as it is."""
