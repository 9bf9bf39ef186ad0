"""Joins the operator page to the journal, the recording and the frames in memory."""

from collections.abc import Callable
from typing import Any

from tilewatch.dataset.images import read_image
from tilewatch.records import Pixels
from tilewatch.records.review import Label, Record, Search
from tilewatch.storage.history import History
from tilewatch.storage.recorder import Recorder
from tilewatch.storage.recording import Recording
from tilewatch.vision.heatmap import colourise
from tilewatch.web.live import Live


class Desk:
    """The page's Backend."""

    def __init__(
        self,
        status: Callable[[], dict[str, Any]],
        live: Live,
        history: History,
        recording: Recording,
        recorder: Recorder,
    ) -> None:
        self._status, self._live, self._history = status, live, history
        self._recording, self._recorder = recording, recorder

    def status(self) -> dict[str, Any]:
        return self._status()

    def live(self) -> dict[str, Any]:
        return self._live.snapshot()

    def search(self, search: Search) -> list[Record]:
        return self._history.search(search)

    def describe(self, record: Record) -> dict[str, Any]:
        kept = self._recording.get(record["seq"])
        label = kept.label.model_dump() if kept and kept.label else None
        return {"record": record, "kept": kept is not None, "label": label}

    def record(self, seq: int) -> Record | None:
        kept = self._recording.get(seq)
        return self._history.get(seq) or (kept.record if kept else None)

    def pixels(self, seq: int) -> Pixels | None:
        if outcome := self._live.find(seq):
            return outcome.pixels
        kept = self._recording.get(seq)
        return read_image(kept.path) if kept else None

    def heat(self, seq: int) -> Pixels | None:
        if outcome := self._live.find(seq):
            heatmap = outcome.heatmap
        else:
            kept = self._recording.get(seq)
            heatmap = kept.heatmap() if kept else None
        return None if heatmap is None else colourise(heatmap)

    def set_label(self, seq: int, label: Label | None) -> bool:
        # A missed defect was judged good, so its frame is seldom kept. It may still be in memory.
        if label and seq and (outcome := self._live.find(seq)) and outcome.pixels is not None:
            self._recorder.keep(outcome)
        is_kept = self._recording.set_label(seq, label)
        self._recorder.take_stock()
        return is_kept
