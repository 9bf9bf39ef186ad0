"""Chooses the frames to keep, and writes them in the background within the quota."""

import queue
import shutil
import threading
from contextlib import suppress
from dataclasses import replace
from typing import Any

from tilewatch.errors import TilewatchError
from tilewatch.records import Verdict
from tilewatch.records.review import FinishedPart
from tilewatch.storage.database import StorageError
from tilewatch.storage.recording import KeptFrame, Recording, Shelf, Usage, stored_size
from tilewatch.storage.settings import RecordingSettings

_BACKLOG_BYTES = 24_000_000
_BACKLOG_FRAMES = 100
_CLOSE_S = 5.0


class Recorder:
    def __init__(self, recording: Recording, settings: RecordingSettings) -> None:
        self.problem: str | None = None
        self._recording, self._settings = recording, settings
        self._usage: dict[Shelf, Usage] = {}
        self._good_seen = self._too_late = self._failed = 0
        self._backlog: queue.SimpleQueue[FinishedPart | None] = queue.SimpleQueue()
        self._writing = threading.Lock()
        self._thread = threading.Thread(target=self._run, name="recorder", daemon=True)
        self._thread.start()

    def offer(self, outcome: FinishedPart) -> None:
        """Returns at once. A frame that the disk is too slow for is counted, not waited for."""
        if outcome.pixels is None or not self._is_wanted(outcome):
            return
        waiting = self._backlog.qsize()
        if not outcome.record["seq"] or waiting >= min(
            _BACKLOG_FRAMES, _BACKLOG_BYTES / outcome.pixels.nbytes
        ):
            self._too_late += 1
        else:
            # A backlog must not use up the camera's shared memory.
            self._backlog.put(replace(outcome, pixels=outcome.pixels.copy()) if waiting else outcome)

    def keep(self, outcome: FinishedPart) -> None:
        """Write a frame now, in the caller's thread."""
        with self._writing:
            try:
                self._recording.purge()
                if not self._recording.get(outcome.record["seq"]):
                    self._make_room(outcome)
                    self._recording.add(outcome)
                self.problem = None
            except (TilewatchError, OSError) as error:
                self._failed += 1
                self.problem = f"Frames are not being kept. {error}"
                with suppress(StorageError, OSError):
                    self._recording.purge()
        self.take_stock()

    def take_stock(self) -> None:
        with suppress(StorageError):
            self._usage = self._recording.usage()

    def summary(self) -> dict[str, Any]:
        """For `status`. Labelled frames are counted apart, since the quota does not cover them."""
        good, other, labelled = (
            self._usage.get(shelf, Usage(0, 0)) for shelf in ("good", "other", "labelled")
        )
        return {
            "frames": good.frames + other.frames,
            "bytes": good.bytes + other.bytes,
            "labelled_frames": labelled.frames,
            "labelled_bytes": labelled.bytes,
            "not_kept": self._too_late + self._failed,
        }

    def close(self) -> None:
        self._backlog.put(None)
        self._thread.join(_CLOSE_S)

    def _run(self) -> None:
        self.take_stock()
        while outcome := self._backlog.get():
            self.keep(outcome)
            del outcome  # It holds a slot of the camera's shared memory.

    def _is_wanted(self, outcome: FinishedPart) -> bool:
        if self._settings.keep != "sample":
            return self._settings.keep == "all"
        if outcome.record["verdict"] != Verdict.OK:
            return True
        self._good_seen += 1
        return (self._good_seen - 1) % self._settings.good_every == 0

    def _make_room(self, outcome: FinishedPart) -> None:
        quota, floor = self._settings.quota_gb * 1e9, self._settings.min_free_gb * 1e9
        while True:
            needed, usage = stored_size(outcome), self._recording.usage()
            if (
                outcome.model_file
                and not self._recording.model_path(outcome.record["model"]["hash"]).exists()
            ):
                needed += len(outcome.model_file)
            over_quota = (
                usage["good"].bytes + usage["other"].bytes + self._recording.model_bytes() + needed > quota
            )
            if not over_quota and shutil.disk_usage(self._recording.folder).free - needed >= floor:
                return
            if needed > quota or not (victim := self._victim(usage, outcome)):
                remedy = "Raise `quota_gb`" if over_quota else "Free some space, or lower `min_free_gb`"
                raise StorageError(f"There is no room in {self._recording.folder}. {remedy}.")
            self._recording.drop(victim.record["seq"])

    def _victim(self, usage: dict[Shelf, Usage], newcomer: FinishedPart) -> KeptFrame | None:
        """The oldest frame, except that good samples keep their share however many rejects come."""
        good, other = self._recording.oldest("good"), self._recording.oldest("other")
        if not good:
            return other
        if not other:
            is_last = usage["good"].frames == 1 and newcomer.record["verdict"] != Verdict.OK
            return None if is_last else good
        left = usage["good"].bytes - good.bytes
        left += stored_size(newcomer) if newcomer.record["verdict"] == Verdict.OK else 0
        can_spare = left >= self._settings.good_share * (usage["good"].bytes + usage["other"].bytes)
        return good if can_spare and good.record["seq"] < other.record["seq"] else other
