"""A versioned SQLite file that is opened on first use, and again after any failure."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tilewatch.errors import ConfigError, TilewatchError

FORMAT_VERSION = 1


class StorageError(TilewatchError):
    """The state folder cannot be read or written just now."""


class Database:
    def __init__(self, path: Path, schema: str | None = None, pragmas: str = "") -> None:
        """With no schema the file is only read. Any thread may use it."""
        self.path = path
        self._schema, self._pragmas = schema, pragmas
        self._connection: sqlite3.Connection | None = None
        self._lock = threading.RLock()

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

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
            self._connection = None

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            try:
                yield self._connection or self._open()
            except sqlite3.Error as error:
                self.close()
                damaged = type(error) is sqlite3.DatabaseError
                remedy = "Move it aside to start a new one" if damaged else "Check free space and permissions"
                raise StorageError(f"Cannot use {self.path}: {error}. {remedy}.") from None

    def _open(self) -> sqlite3.Connection:
        uri = f"{self.path.absolute().as_uri()}?mode={'rwc' if self._schema else 'ro'}"
        connection = sqlite3.connect(uri, uri=True, isolation_level=None, check_same_thread=False)
        self._connection = connection
        [version] = connection.execute("PRAGMA user_version").fetchone()
        if version > FORMAT_VERSION:
            self.close()
            raise ConfigError(
                f"{self.path} has format {version}, newer than our {FORMAT_VERSION}. Upgrade tilewatch."
            )
        connection.executescript(self._pragmas)
        if self._schema and not version:
            connection.executescript(f"BEGIN; {self._schema}; PRAGMA user_version = {FORMAT_VERSION}; COMMIT")
        return connection
