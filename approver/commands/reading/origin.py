"""Where a survey comes from: a live cluster, one cluster of a fleet, or a dump."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Collection
from typing import TYPE_CHECKING

from approver.engine.index import Index
from approver.kube.fields import Json
from approver.kube.resources import Resource
from approver.model.evidence import Question, Result
from approver.model.sources import Source, Update
from approver.settings.schema import Settings
from approver.sources.interface import Feed, Inventory

if TYPE_CHECKING:
    from approver.kube.client import Client


class Origin(ABC):
    settings: Settings
    client: "Client | None" = None
    """None for a dump."""
    has_the_files = True
    """False if the settings are an installed daemon's, whose files need not be on this computer."""
    withheld: Collection[str] = ()
    """The sources that the daemon reads and this command chose not to."""
    more_sources: Collection[Source] = ()
    """Those that it has data from, although the settings may not name them."""

    @abstractmethod
    def objects(self, resource: Resource, feed: Feed | None = None) -> AsyncIterator[Json]:
        """Raises SourceError."""

    @abstractmethod
    def items(self, resource: Resource) -> list[Json]:
        """The same as a list, for a caller outside the event loop."""

    @abstractmethod
    def instead_of_reading(self, source: Source, inventory: Inventory | None) -> Update | None: ...

    @abstractmethod
    def answer(self, index: Index, questions: set[Question]) -> dict[Question, Result]: ...

    @abstractmethod
    def set_aside(self, obj: Json, error: Exception) -> str:
        """Return a warning about an object that cannot be read, or raise InputError."""

    @abstractmethod
    def now(self) -> float: ...

    @abstractmethod
    def doubts(self, index: Index) -> list[str]:
        """Return warnings about what was read as a whole."""
