"""The state folder: one daemon at a time, and the product that the PLC last asked for."""

import fcntl
import os
from contextlib import suppress
from pathlib import Path

from tilewatch.errors import ConfigError, TilewatchError
from tilewatch.storage.database import StorageError

# The name is overwritten in place, within one sector, so that even a full disk cannot lose a change.
_PRODUCT_BYTES = 512


class StateDirInUse(ConfigError):
    """Another daemon holds the folder."""


class StateDir:
    """Holds the folder's lock until it is closed or the process ends."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.product_file = path / "product"
        self._product: str | None = None
        self._take()

    def restore(self) -> None:
        """Put back the lock and the product if the folder has been deleted or replaced. Never raises."""
        with suppress(TilewatchError, OSError):
            if not (self.path.exists() and os.path.samestat(self.path.stat(), os.fstat(self._lock))):
                old_lock = self._lock
                self._take()
                os.close(old_lock)
            if self.recall_product() != self._product:
                self.remember_product(self._product)

    def _take(self) -> None:
        path = self.path
        try:
            path.mkdir(parents=True, exist_ok=True)
            lock = os.open(path, os.O_RDONLY)
        except OSError as error:
            raise StorageError(
                f"Cannot use {path}: {error.strerror}. Choose a writable `state_dir`."
            ) from None
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(lock)
            raise StateDirInUse(
                f"A running station is using {path}. Give each its own `state_dir`."
            ) from None
        self._lock = lock

    def recall_product(self) -> str | None:
        try:
            return self.product_file.read_text(encoding="utf-8", errors="replace").strip() or None
        except FileNotFoundError:
            return None

    def remember_product(self, name: str | None) -> None:
        self._product = name
        try:
            self.product_file.touch()
            with self.product_file.open("r+b") as file:
                file.write((name or "").encode(errors="replace").ljust(_PRODUCT_BYTES))
                file.flush()
                os.fsync(file.fileno())
            os.fsync(self._lock)
        except OSError as error:
            raise StorageError(
                f"Cannot write {self.product_file}: {error.strerror}. Check free space and permissions."
            ) from None

    def close(self) -> None:
        os.close(self._lock)
