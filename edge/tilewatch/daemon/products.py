"""Which product is wanted, and whether its model is loaded. No other product's model ever stands in."""

import logging
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tilewatch.daemon.handshake import Problem
from tilewatch.errors import TilewatchError
from tilewatch.records import Reason
from tilewatch.storage.database import StorageError
from tilewatch.storage.state_dir import StateDir
from tilewatch.vision.inspector import Inspector

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Loaded:
    outcome: Inspector | str
    """The inspector, or why there is none."""


class Products:
    """Models load on a thread that ends by calling `report`. The loop hands that event to `loaded`."""

    def __init__(
        self,
        models: Mapping[str, Path],
        threads: int | None,
        state_dir: StateDir,
        report: Callable[[Loaded], None],
        retire: Callable[[Inspector], None],
    ) -> None:
        self._models, self._threads, self._state_dir = models, threads, state_dir
        self._report, self._retire = report, retire
        requested = state_dir.recall_product()
        with suppress(StorageError):
            # This reserves the file's space while there is some.
            state_dir.remember_product(requested)
        self.name = self.in_force = requested or next(iter(models))
        """`name` is the product asked for. It comes `in_force` once the parts in hand are finished."""
        self.inspector: Inspector | None = None
        self.is_changing = True
        self._failure: str | None = None
        self._unsaved: str | None = None
        self._load_wanted, self._is_loading = True, False
        self._tried: object = None

    @property
    def obstacle(self) -> Problem | None:
        if self.is_changing:
            return Reason.CHANGING_PRODUCT, f"Loading the model of product {self.name}."
        failure = self._failure or self._unsaved
        return (Reason.NO_MODEL, failure) if failure else None

    def request(self, name: str) -> None:
        """From now on no new part meets the old model, even if the name is unknown or its model is bad."""
        if name != self.name or self._failure:
            self.name, self.is_changing, self._load_wanted = name, True, True
        self._save()

    def reload(self) -> None:
        """Load the product's model file again. Parts go on with the old one meanwhile."""
        self._load_wanted = True

    def retry(self) -> None:
        """Recover by itself once the model file has been replaced, or the disk has room."""
        if self._unsaved:
            self._save()
        if self._failure and not self._is_loading and self._fingerprint() != self._tried:
            self.reload()

    def step(self, parts_in_hand: bool) -> bool:
        """Start a load that is due. Returns True at the moment, between two parts, when a product changes."""
        if not self._load_wanted or self._is_loading or (self.is_changing and parts_in_hand):
            return False
        if self.is_changing:
            self.in_force = self.name
            self._replace(None)
        self._load_wanted, self._is_loading, self._tried = False, True, self._fingerprint()
        threading.Thread(target=self._load, args=[self.name], name="model", daemon=True).start()
        return self.is_changing

    def loaded(self, event: Loaded) -> None:
        self._is_loading = False
        inspector = None if isinstance(event.outcome, str) else event.outcome
        if self.is_changing and self._load_wanted:
            # Another product was asked for while this one loaded.
            if inspector:
                self._retire(inspector)
            return
        self._replace(inspector)
        self._failure = event.outcome if isinstance(event.outcome, str) else None
        self.is_changing = False
        if inspector:
            log.info(
                "Product %s uses model %s (%.12s)", self.name, inspector.model.name, inspector.model.hash
            )

    def _replace(self, inspector: Inspector | None) -> None:
        if self.inspector:
            self._retire(self.inspector)
        self.inspector = inspector

    def _save(self) -> None:
        try:
            self._state_dir.remember_product(self.name)
            self._unsaved = None
        except StorageError as error:
            self._unsaved = f"The change of product would not survive a restart. {error}"

    def _fingerprint(self) -> object:
        try:
            file = self._models[self.name].stat()
        except (KeyError, OSError):
            return None
        return file.st_ino, file.st_size, file.st_ctime_ns

    def _load(self, name: str) -> None:
        outcome: Inspector | str
        if name not in self._models:
            outcome = (
                f"The station file lists no product {name!r}. Change to one of: {', '.join(self._models)}."
            )
        else:
            try:
                outcome = Inspector.load(self._models[name], self._threads)
            except TilewatchError as error:
                outcome = str(error)
            except Exception as error:
                log.exception("Loading %s failed", self._models[name])
                outcome = f"Loading {self._models[name]} failed: {error!r}. Replace the file."
        self._report(Loaded(outcome))
