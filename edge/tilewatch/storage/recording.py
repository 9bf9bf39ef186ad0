"""Kept frames, with their results, heatmaps, labels and the models that judged them.

recording.db                the index
frames/<seq // 1000>/       <seq>.pgm or .ppm, and the heatmap as <seq>.npy
models/<sha-256>.tw
"""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from tilewatch.records import Floats, Pixels, Verdict
from tilewatch.records.parts import Exposure, PartResult
from tilewatch.records.review import Label
from tilewatch.storage.database import Database, StorageError
from tilewatch.support.files import write_atomically

INDEX_FILE = "recording.db"

Shelf = Literal["good", "other", "labelled"]
LookUp = Callable[[int], PartResult | None]
"""Finds a result in the journal."""

# A frame is on the shelf `pending` while its files are being written or removed, so that a crash leaves
# nothing on disk that the index does not know. A frame that was found without its result has no record.
_FORMATS = (
    """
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
""",
)
_UNLABELLED_SHELF = "iif(good, 'good', 'other')"
_INSERT = "INSERT INTO frames VALUES (?, 'pending', ?, ?, ?, ?, NULL, ?)"
_SHELVE = f"UPDATE frames SET shelf = {_UNLABELLED_SHELF} WHERE seq = ?"
_FRAME_FILES = "[0-9]" * 12 + ".p[gp]m"
_HEADER_BYTES = 200
_PAGE = 500


class Usage(NamedTuple):
    frames: int
    bytes: int


class Oldest(NamedTuple):
    seq: int
    bytes: int


@dataclass(frozen=True)
class KeptFrame:
    result: PartResult
    path: Path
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


def stored_size(result: PartResult, exposure: Exposure) -> int:
    """The bytes that keeping a frame takes, with its heatmap and its row."""
    heatmap_bytes = 0 if exposure.heatmap is None else 2 * exposure.heatmap.size
    return exposure.pixels.nbytes + heatmap_bytes + len(result.to_json()) + _HEADER_BYTES


class Recording:
    """Raises StorageError or OSError when the disk fails. Any thread may use it."""

    def __init__(self, state_dir: Path, writable: bool = False) -> None:
        self.folder = state_dir
        # No write-ahead log, so that a copy on read-only media can still be replayed.
        self._database = Database(state_dir / INDEX_FILE, _FORMATS, "rwc" if writable else "ro")
        self._adopted_at = -1

    def model_path(self, model_hash: str) -> Path:
        return self.folder / "models" / f"{model_hash}.tw"

    def get(self, seq: int) -> KeptFrame | None:
        return next(iter(self._select("seq = ? AND shelf != 'pending'", seq)), None)

    def oldest(self, shelf: Shelf) -> Oldest | None:
        rows = self._database.query(
            "SELECT seq, bytes FROM frames WHERE shelf = ? ORDER BY seq LIMIT 1", shelf
        )
        return Oldest(*rows[0]) if rows else None

    def frames(self, only_labelled: bool = False) -> Iterator[KeptFrame]:
        """Oldest first. The index is read a page at a time, so a running station is not held up."""
        shelves, after = "shelf = 'labelled'" if only_labelled else "shelf != 'pending'", 0
        page = f"SELECT seq FROM frames WHERE {shelves} AND seq > ? ORDER BY seq LIMIT {_PAGE}"
        while seqs := self._database.query(page, after):
            yield from self._select(
                f"{shelves} AND seq BETWEEN ? AND ? ORDER BY seq", seqs[0][0], seqs[-1][0]
            )
            after = seqs[-1][0]

    def usage(self) -> dict[Shelf, Usage]:
        return {shelf.decode(): Usage(*used) for shelf, *used in self._database.query("SELECT * FROM usage")}

    def model_bytes(self) -> int:
        return sum(path.stat().st_size for path in self.model_path("").parent.glob("*.tw"))

    def last_seq(self) -> int:
        """Of the files, which outlast a lost index."""
        folder = max((self.folder / "frames").glob("[0-9]" * 9), default=self.folder / "frames")
        return max((int(path.stem) for path in folder.glob(_FRAME_FILES)), default=0)

    def add(self, result: PartResult, exposure: Exposure) -> None:
        seq, pixels, model = result.seq, exposure.pixels, exposure.model_hash
        file = f"frames/{seq // 1000:09}/{seq:012}.{'pgm' if pixels.ndim == 2 else 'ppm'}"
        self._change(
            _INSERT,
            seq,
            stored_size(result, exposure),
            result.verdict is Verdict.OK,
            model,
            file,
            result.to_json(),
        )
        if model and exposure.model_file and not self.model_path(model).exists():
            self.model_path(model).parent.mkdir(parents=True, exist_ok=True)
            write_atomically(self.model_path(model), exposure.model_file)
        _write_netpbm(self.folder / file, pixels)
        if exposure.heatmap is not None:
            heatmap = exposure.heatmap.clip(max=np.finfo(np.float16).max).astype(np.float16)
            np.save((self.folder / file).with_suffix(".npy"), heatmap)
        self._change(_SHELVE, seq)

    def adopt_orphans(self, look_up: LookUp) -> None:
        """Bring files that the index does not know under the quota, whenever that may have been replaced."""
        if self._database.is_replaced():
            self._database.close()
        if self._database.is_open and self._adopted_at == self._database.openings:
            return
        known = {seq for [seq] in self._database.query("SELECT seq FROM frames")}
        paths = {int(path.stem): path for path in self.folder.glob(f"frames/*/{_FRAME_FILES}")}
        rows = [self._orphan(seq, paths[seq], look_up) for seq in paths.keys() - known]
        with self._database.transaction() as connection:
            connection.executemany(_INSERT, rows)
            connection.executemany(_SHELVE, [row[:1] for row in rows])
            # A restored index also lists frames that have been dropped since.
            gone = [[seq] for seq in known - paths.keys()]
            connection.executemany(
                "UPDATE frames SET shelf = 'pending' WHERE seq = ? AND label IS NULL", gone
            )
        needed = {
            model.decode() for [model] in self._database.query("SELECT DISTINCT model FROM frames") if model
        }
        for path in self.model_path("").parent.glob("*.tw"):
            if path.stem not in needed:
                path.unlink()
        self._adopted_at = self._database.openings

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
            path, model = self.folder / os.fsdecode(file), model and model.decode()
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
        """Leaves out frames whose result is missing or damaged."""
        statement = f"SELECT record, file, label, model FROM frames WHERE record NOT NULL AND {condition}"
        frames = []
        for record, file, label, model in self._database.query(statement, *values):
            with suppress(ValueError):
                label, model = (
                    label and Label.model_validate_json(label),
                    model and self.model_path(model.decode()),
                )
                frames.append(
                    KeptFrame(PartResult.from_json(record), self.folder / file.decode(), label, model)
                )
        return frames

    def _orphan(self, seq: int, path: Path, look_up: LookUp) -> tuple[object, ...]:
        result = None
        with suppress(StorageError):
            result = look_up(seq)
        size = sum(file.stat().st_size for file in (path, path.with_suffix(".npy")) if file.exists())
        file = str(path.relative_to(self.folder))
        if result is None:
            return seq, size, False, None, file, None
        model = result.overall.model
        model_hash = model.hash if model and self.model_path(model.hash).exists() else None
        return seq, size, result.verdict is Verdict.OK, model_hash, file, result.to_json()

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
