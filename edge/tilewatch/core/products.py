"""Which product is wanted, and whether its models are loaded. No other product's model ever stands in."""

from contextlib import suppress
from enum import Enum, auto

from tilewatch.core.ports import Loaded, Model, Models, ProductMemory
from tilewatch.errors import TilewatchError
from tilewatch.records import Problem, Reason


class ProductState(Enum):
    CHANGING = auto()
    LOADED = auto()
    FAILED = auto()


class Products:
    def __init__(self, default: str, models: Models, memory: ProductMemory) -> None:
        self._models, self._memory = models, memory
        requested = memory.recall_product()
        with suppress(TilewatchError):
            # This reserves the file's space while there is some.
            memory.remember_product(requested)
        self.name = self.in_force = requested or default
        """`name` is the product asked for. It comes `in_force` once the parts in progress are finished."""
        self.state = ProductState.CHANGING
        self.models: tuple[Model, ...] = ()
        self._failure: str | None = None
        self._unsaved: str | None = None
        self._load_wanted, self._is_loading = True, False

    @property
    def obstacle(self) -> Problem | None:
        if self.state is ProductState.CHANGING:
            return Problem(Reason.CHANGING_PRODUCT, f"Loading the model of product {self.name}.")
        failure = self._failure or self._unsaved
        return Problem(Reason.NO_MODEL, failure) if failure else None

    def request(self, name: str) -> None:
        """From now on no new part meets the old model, even if the name is unknown or its model is bad."""
        if name != self.name or self.state is ProductState.FAILED:
            self.name, self.state, self._load_wanted = name, ProductState.CHANGING, True
        self._save()

    def reload(self) -> None:
        """Load the product's model file again. Parts go on with the old one meanwhile."""
        self._load_wanted = True

    def retry(self) -> None:
        """Recover by itself once the model file has been replaced, or the disk has room."""
        if self._unsaved:
            self._save()
        if (
            self.state is ProductState.FAILED
            and not self._is_loading
            and self._models.may_load_now(self.name)
        ):
            self.reload()

    def step(self, parts_in_progress: bool) -> bool:
        """Start a load that is due. Returns True at the moment, between two parts, when a product changes."""
        is_changing = self.state is ProductState.CHANGING
        if not self._load_wanted or self._is_loading or (is_changing and parts_in_progress):
            return False
        if is_changing:
            self.in_force = self.name
            self._replace(())
        self._load_wanted, self._is_loading = False, True
        self._models.load(self.name)
        return is_changing

    def loaded(self, loaded: Loaded) -> None:
        self._is_loading = False
        if self.state is ProductState.CHANGING and self._load_wanted:
            # Another product was asked for while this one loaded.
            for model in loaded.models:
                self._models.retire(model)
            return
        self._replace(loaded.models)
        self._failure = loaded.failure
        self.state = ProductState.LOADED if loaded.models else ProductState.FAILED

    def _replace(self, models: tuple[Model, ...]) -> None:
        for model in self.models:
            self._models.retire(model)
        self.models = models

    def _save(self) -> None:
        try:
            self._memory.remember_product(self.name)
            self._unsaved = None
        except TilewatchError as error:
            self._unsaved = f"The change of product would not survive a restart. {error}"
