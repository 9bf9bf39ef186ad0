"""Chooses the frames to keep, and writes them in the background within the quota."""

import queue
import shutil
import threading
from contextlib import suppress
from dataclasses import replace

from tilewatch.errors import OutOfMemory, TilewatchError
from tilewatch.records import Verdict
from tilewatch.records.parts import Exposure, FinishedPart, PartResult
from tilewatch.records.status import RecordingUse
from tilewatch.storage.database import StorageError
from tilewatch.storage.recording import LookUp, Oldest, Recording, Shelf, Usage, stored_size
from tilewatch.storage.settings import RecordingSettings

_BACKLOG_BYTES = 24_000_000
_BACKLOG_FRAMES = 100
_CLOSE_S = 5.0


class Recorder:
    def __init__(self, recording: Recording, settings: RecordingSettings, look_up: LookUp) -> None:
        self._look_up = look_up
        self.problem: str | None = None
        self._recording, self._settings = recording, settings
        self._usage: dict[Shelf, Usage] = {}
        self._good_seen = self._too_late = self._failed = 0
        self._backlog: queue.SimpleQueue[tuple[PartResult, Exposure] | None] = queue.SimpleQueue()
        self._writing = threading.Lock()
        self._thread = threading.Thread(target=self._run, name="recorder", daemon=True)
        self._thread.start()

    def offer(self, finished: FinishedPart) -> None:
        """Returns at once. A frame that the disk is too slow for is counted, not waited for."""
        result, exposure = finished.result, finished.worst
        if exposure is None or not self._is_wanted(result):
            return
        waiting = self._backlog.qsize()
        if not result.seq or waiting >= min(_BACKLOG_FRAMES, _BACKLOG_BYTES / exposure.pixels.nbytes):
            self._too_late += 1
            return
        try:
            # A backlog must not use up the camera's shared memory.
            self._backlog.put(
                (result, replace(exposure, pixels=exposure.pixels.copy()) if waiting else exposure)
            )
        except MemoryError:
            self._too_late += 1

    def keep(self, result: PartResult, exposure: Exposure) -> None:
        """Write a frame now, in the caller's thread."""
        with self._writing:
            try:
                self._put_in_order()
                if not self._recording.get(result.seq):
                    self._make_room(result, exposure)
                    self._recording.add(result, exposure)
                self.problem = None
            except (TilewatchError, OSError, MemoryError) as error:
                self._failed += 1
                cause = OutOfMemory("write them") if isinstance(error, MemoryError) else error
                self.problem = f"Frames are not being kept. {cause}"
                with suppress(StorageError, OSError):
                    self._recording.purge()
        self.take_stock()

    def take_stock(self) -> None:
        with suppress(StorageError):
            self._usage = self._recording.usage()

    def summary(self) -> RecordingUse:
        good, other, labelled = (
            self._usage.get(shelf, Usage(0, 0)) for shelf in ("good", "other", "labelled")
        )
        return RecordingUse(
            good.frames + other.frames, good.bytes + other.bytes, *labelled, self._too_late + self._failed
        )

    def close(self) -> None:
        self._backlog.put(None)
        self._thread.join(_CLOSE_S)

    def _put_in_order(self) -> None:
        self._recording.adopt_orphans(self._look_up)
        self._recording.purge()

    def _run(self) -> None:
        with self._writing, suppress(TilewatchError, OSError):
            self._put_in_order()
        self.take_stock()
        while frame := self._backlog.get():
            self.keep(*frame)
            del frame  # It holds a slot of the camera's shared memory.

    def _is_wanted(self, result: PartResult) -> bool:
        if self._settings.keep != "sample":
            return self._settings.keep == "all"
        if result.verdict is not Verdict.OK:
            return True
        self._good_seen += 1
        return (self._good_seen - 1) % self._settings.good_every == 0

    def _make_room(self, result: PartResult, exposure: Exposure) -> None:
        quota, floor = self._settings.quota_gb * 1e9, self._settings.min_free_gb * 1e9
        size, model = stored_size(result, exposure), exposure.model_hash
        while True:
            needed, usage = size, self._recording.usage()
            if model and not self._recording.model_path(model).exists():
                needed += len(exposure.model_file or b"")
            over_quota = (
                usage["good"].bytes + usage["other"].bytes + self._recording.model_bytes() + needed > quota
            )
            if not over_quota and shutil.disk_usage(self._recording.folder).free - needed >= floor:
                return
            if needed > quota or not (victim := self._victim(usage, size, result.verdict is Verdict.OK)):
                remedy = "Raise `quota_gb`" if over_quota else "Free some space, or lower `min_free_gb`"
                raise StorageError(f"There is no room in {self._recording.folder}. {remedy}.")
            self._recording.drop(victim.seq)

    def _victim(self, usage: dict[Shelf, Usage], new_bytes: int, new_is_good: bool) -> Oldest | None:
        """The oldest frame, except that good samples keep their share however many rejects come."""
        good, other = self._recording.oldest("good"), self._recording.oldest("other")
        if not good:
            return other
        if not other:
            is_last = usage["good"].frames == 1 and not new_is_good
            return None if is_last else good
        left = usage["good"].bytes - good.bytes
        left += new_bytes if new_is_good else 0
        can_spare = left >= self._settings.good_share * (usage["good"].bytes + usage["other"].bytes)
        return good if can_spare and good.seq < other.seq else other
