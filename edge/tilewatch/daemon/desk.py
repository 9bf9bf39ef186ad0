"""Joins the operator page to the journal, the recording and the frames in memory."""

from collections.abc import Callable

from tilewatch.dataset.images import read_image
from tilewatch.records import Pixels
from tilewatch.records.parts import PartResult
from tilewatch.records.review import Label, Search
from tilewatch.records.status import Status
from tilewatch.storage.history import History
from tilewatch.storage.recorder import Recorder
from tilewatch.storage.recording import Recording
from tilewatch.vision.heatmap import colourise
from tilewatch.web.backend import Keeping
from tilewatch.web.live import Live, Snapshot


class Desk:
    """The page's Backend."""

    def __init__(
        self,
        status: Callable[[], Status],
        live: Live,
        history: History,
        recording: Recording,
        recorder: Recorder,
    ) -> None:
        self._status, self._live, self._history = status, live, history
        self._recording, self._recorder = recording, recorder

    def status(self) -> Status:
        return self._status()

    def live(self) -> Snapshot:
        return self._live.snapshot()

    def search(self, search: Search) -> list[PartResult]:
        return self._history.search(search)

    def keeping(self, seq: int) -> Keeping:
        kept = self._recording.get(seq)
        return Keeping(kept is not None, kept.label if kept else None)

    def result(self, seq: int) -> PartResult | None:
        kept = self._recording.get(seq)
        return self._history.get(seq) or (kept.result if kept else None)

    def pixels(self, seq: int) -> Pixels | None:
        if finished := self._live.find(seq):
            return finished.worst.pixels if finished.worst else None
        kept = self._recording.get(seq)
        return read_image(kept.path) if kept else None

    def heat(self, seq: int) -> Pixels | None:
        if finished := self._live.find(seq):
            heatmap = finished.worst.heatmap if finished.worst else None
        else:
            kept = self._recording.get(seq)
            heatmap = kept.heatmap() if kept else None
        return None if heatmap is None else colourise(heatmap)

    def set_label(self, seq: int, label: Label | None) -> bool:
        # An escape was judged good, so its frame is seldom kept. It may still be in memory.
        if label and seq and (finished := self._live.find(seq)) and finished.worst:
            self._recorder.keep(finished.result, finished.worst)
        is_kept = self._recording.set_label(seq, label)
        self._recorder.take_stock()
        return is_kept
