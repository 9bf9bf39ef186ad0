"""Kept frames, with their results, heatmaps, labels and the models that judged them.

recording.db                the index
frames/<seq // 1000>/       <seq>.pgm or .ppm, and the heatmap as <seq>.npy
models/<sha-256>.tw
"""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from tilewatch.records import Floats, Pixels, Verdict
from tilewatch.records.review import FinishedPart, Label, Record
from tilewatch.storage.database import Database
from tilewatch.support.files import write_atomically

INDEX_FILE = "recording.db"

Shelf = Literal["good", "other", "labelled"]

# A frame is on the shelf `pending` while its files are being written or removed, so that a crash leaves
# nothing on disk that the index does not know.
_SCHEMA = """
    CREATE TABLE frames (
        seq INTEGER PRIMARY KEY, shelf TEXT, bytes INTEGER, good INTEGER, model TEXT, file TEXT,
        label TEXT, record TEXT
    );
    CREATE INDEX by_shelf ON frames (shelf);
    CREATE INDEX by_model ON frames (model);
    CREATE TABLE usage (shelf TEXT PRIMARY KEY, frames INTEGER DEFAULT 0, bytes INTEGER DEFAULT 0);
    INSERT INTO usage (shelf) VALUES ('good'), ('other'), ('labelled');
    CREATE TRIGGER moved AFTER UPDATE OF shelf ON frames BEGIN
        UPDATE usage SET frames = frames - 1, bytes = bytes - old.bytes WHERE shelf = old.shelf;
        UPDATE usage SET frames = frames + 1, bytes = bytes + new.bytes WHERE shelf = new.shelf;
    END
"""
_UNLABELLED_SHELF = "iif(good, 'good', 'other')"
_HEADER_BYTES = 200
_PAGE = 500


class Usage(NamedTuple):
    frames: int
    bytes: int


@dataclass(frozen=True)
class KeptFrame:
    record: Record
    path: Path
    bytes: int
    label: Label | None
    model: Path | None
    """The kept model file that judged it."""

    def heatmap(self) -> Floats | None:
        try:
            heatmap: Floats = np.load(self.path.with_suffix(".npy")).astype(np.float32)
        except FileNotFoundError:
            return None
        return heatmap


def is_recording(path: Path) -> bool:
    return (path / INDEX_FILE).is_file()


def stored_size(outcome: FinishedPart) -> int:
    """The bytes that keeping a frame takes, with its heatmap and its row."""
    assert outcome.pixels is not None
    heatmap_bytes = 0 if outcome.heatmap is None else 2 * outcome.heatmap.size
    return outcome.pixels.nbytes + heatmap_bytes + len(json.dumps(outcome.record)) + _HEADER_BYTES


class Recording:
    """Raises StorageError or OSError when the disk fails. Any thread may use it."""

    def __init__(self, state_dir: Path, writable: bool = False) -> None:
        self.folder = state_dir
        # No write-ahead log, so that a copy on read-only media can still be replayed.
        self._database = Database(state_dir / INDEX_FILE, _SCHEMA if writable else None)

    def model_path(self, model_hash: str) -> Path:
        return self.folder / "models" / f"{model_hash}.tw"

    def get(self, seq: int) -> KeptFrame | None:
        return next(iter(self._select("seq = ? AND shelf != 'pending'", seq)), None)

    def oldest(self, shelf: Shelf) -> KeptFrame | None:
        return next(iter(self._select("shelf = ? ORDER BY seq LIMIT 1", shelf)), None)

    def frames(self, only_labelled: bool = False) -> Iterator[KeptFrame]:
        """Oldest first. The index is read a page at a time, so a running station is not held up."""
        shelves, after = "shelf = 'labelled'" if only_labelled else "shelf != 'pending'", 0
        while page := self._select(f"{shelves} AND seq > ? ORDER BY seq LIMIT {_PAGE}", after):
            yield from page
            after = page[-1].record["seq"]

    def usage(self) -> dict[Shelf, Usage]:
        return {shelf: Usage(*used) for shelf, *used in self._database.query("SELECT * FROM usage")}

    def model_bytes(self) -> int:
        return sum(path.stat().st_size for path in self.model_path("").parent.glob("*.tw"))

    def last_seq(self) -> int:
        return self._database.query("SELECT max(seq) FROM frames")[0][0] or 0

    def add(self, outcome: FinishedPart) -> None:
        assert outcome.pixels is not None
        record, seq = outcome.record, outcome.record["seq"]
        model = record["model"]["hash"] if outcome.model_file else None
        file = f"frames/{seq // 1000:09}/{seq:012}.{'pgm' if outcome.pixels.ndim == 2 else 'ppm'}"
        row = (seq, stored_size(outcome), record["verdict"] == Verdict.OK, model, file, json.dumps(record))
        self._change("INSERT INTO frames VALUES (?, 'pending', ?, ?, ?, ?, NULL, ?)", *row)
        if model and outcome.model_file and not self.model_path(model).exists():
            self.model_path(model).parent.mkdir(exist_ok=True)
            write_atomically(self.model_path(model), outcome.model_file)
        _write_netpbm(self.folder / file, outcome.pixels)
        if outcome.heatmap is not None:
            heatmap = outcome.heatmap.clip(max=np.finfo(np.float16).max).astype(np.float16)
            np.save((self.folder / file).with_suffix(".npy"), heatmap)
        self._change(f"UPDATE frames SET shelf = {_UNLABELLED_SHELF} WHERE seq = ?", seq)

    def set_label(self, seq: int, label: Label | None) -> bool:
        """Label a frame, or with None undo that. False if the frame is not kept."""
        shelf = "'labelled'" if label else _UNLABELLED_SHELF
        statement = f"UPDATE frames SET shelf = {shelf}, label = ? WHERE seq = ? AND shelf != 'pending'"
        return self._change(statement, label.model_dump_json() if label else None, seq)

    def drop(self, seq: int) -> None:
        """Remove a frame, unless it has just been labelled."""
        self._change("UPDATE frames SET shelf = 'pending' WHERE seq = ? AND shelf != 'labelled'", seq)
        self.purge()

    def purge(self) -> None:
        """Remove half-written and dropped frames, and models that no frame needs. Never during `add`."""
        for seq, file, model in self._database.query(
            "SELECT seq, file, model FROM frames WHERE shelf = 'pending'"
        ):
            path = self.folder / file
            path.unlink(missing_ok=True)
            path.with_suffix(".npy").unlink(missing_ok=True)
            with suppress(OSError):
                path.parent.rmdir()
            others = self._database.query(
                "SELECT 1 FROM frames WHERE model = ? AND seq != ? LIMIT 1", model, seq
            )
            if model and not others:
                self.model_path(model).unlink(missing_ok=True)
            self._change("DELETE FROM frames WHERE seq = ?", seq)

    def close(self) -> None:
        self._database.close()

    def _select(self, condition: str, *values: object) -> list[KeptFrame]:
        statement = f"SELECT record, file, bytes, label, model FROM frames WHERE {condition}"
        return [
            KeptFrame(
                json.loads(record),
                self.folder / file,
                size,
                label and Label.model_validate_json(label),
                model and self.model_path(model),
            )
            for record, file, size, label, model in self._database.query(statement, *values)
        ]

    def _change(self, statement: str, *values: object) -> bool:
        with self._database.transaction() as connection:
            return connection.execute(statement, values).rowcount > 0


def _write_netpbm(path: Path, pixels: Pixels) -> None:
    """A header and the pixels as they lie in memory. Compressing a frame would cost four inspections."""
    path.parent.mkdir(parents=True, exist_ok=True)
    kind, height, width = 5 if pixels.ndim == 2 else 6, *pixels.shape[:2]
    with path.open("wb") as file:
        file.write(f"P{kind}\n{width} {height}\n{np.iinfo(pixels.dtype).max}\n".encode())
        file.write(np.ascontiguousarray(pixels, pixels.dtype.newbyteorder(">")).data)
        file.flush()
        os.fsync(file.fileno())
