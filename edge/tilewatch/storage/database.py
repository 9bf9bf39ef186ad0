"""A versioned SQLite file that is opened on first use, and again after any failure."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from tilewatch.errors import ConfigError, TilewatchError

_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CONSTRAINT, sqlite3.SQLITE_ERROR)


class StorageError(TilewatchError):
    """The state folder cannot be read or written just now."""


class Damaged(StorageError):
    """Trying again will not help."""

    def __init__(self, path: Path, cause: object) -> None:
        super().__init__(f"{path} is damaged ({cause}). Move it aside to start a new one.")
        self.cause = str(cause)


class Database:
    """Any thread may use it. Text is read as bytes, since a damaged row need not be UTF-8."""

    def __init__(
        self, path: Path, formats: Sequence[str], mode: Literal["ro", "rw", "rwc"], pragmas: str = ""
    ) -> None:
        """`formats` are the scripts that make each format from the one before. Only mode `rwc` runs them."""
        self.path = path
        self.openings = 0
        """Counts up whenever the file may have become another."""
        self._formats, self._mode, self._pragmas = formats, mode, pragmas
        self._connection: sqlite3.Connection | None = None
        self._inode = 0
        self._lock = threading.RLock()

    @property
    def is_open(self) -> bool:
        return self._connection is not None

    def is_replaced(self) -> bool:
        """Whether the open file has been deleted, or another has been moved into its place."""
        try:
            return self.is_open and self.path.stat().st_ino != self._inode
        except OSError:
            return True

    def query(self, statement: str, *values: object) -> list[Any]:
        with self._connected() as connection:
            return connection.execute(statement, values).fetchall()

    @contextmanager
    def transaction(self, durable: bool = False) -> Iterator[sqlite3.Connection]:
        """A commit always survives a crash of the process. A durable one also survives a power cut."""
        with self._connected() as connection:
            connection.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            with connection:
                connection.execute("BEGIN IMMEDIATE")
                yield connection

    def detach(self) -> sqlite3.Connection | None:
        """Hand over the open connection, which can still read a file that has been deleted."""
        with self._lock:
            connection, self._connection = self._connection, None
        return connection

    def close(self) -> None:
        with self._lock:
            if connection := self.detach():
                connection.close()

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            try:
                yield self._connection or self._open()
            except sqlite3.Error as error:
                self.close()
                code = getattr(error, "sqlite_errorcode", 0)
                if code & 0xFF in _DAMAGE or code == sqlite3.SQLITE_IOERR_READ:
                    raise Damaged(self.path, error) from None
                raise StorageError(
                    f"Cannot use {self.path}: {error}. Check free space and permissions."
                ) from None
            except UnicodeDecodeError:
                self.close()
                raise Damaged(self.path, "its schema cannot be read") from None

    def _open(self) -> sqlite3.Connection:
        uri = f"{self.path.absolute().as_uri()}?mode={self._mode}"
        connection = sqlite3.connect(uri, uri=True, isolation_level=None, check_same_thread=False)
        self._connection, self._inode = connection, self.path.stat().st_ino
        self.openings += 1
        connection.text_factory = bytes
        [version] = connection.execute("PRAGMA user_version").fetchone()
        if version > len(self._formats):
            self.close()
            raise ConfigError(
                f"{self.path} has format {version}, newer than our {len(self._formats)}. Upgrade tilewatch."
            )
        connection.executescript(self._pragmas)
        if self._mode == "rwc" and (steps := self._formats[max(version, 0) :]):
            connection.executescript(
                f"BEGIN; {'; '.join(steps)}; PRAGMA user_version = {len(self._formats)}; COMMIT"
            )
        return connection
