"""A live cluster and its clouds, as the origin of a survey."""

from collections.abc import AsyncIterator, Mapping

from approver.clock import LARGE_SKEW, SYSTEM_CLOCK, describe_skew
from approver.commands.reading.origin import Origin
from approver.commands.reading.session import Session
from approver.engine.fetching import Fetcher
from approver.engine.index import Index
from approver.errors import cause_of
from approver.kube.client import Client
from approver.kube.fields import Json, qualified_name
from approver.kube.listing import list_all
from approver.kube.resources import Resource
from approver.model.evidence import Question, Result
from approver.model.sources import Failed, Source, Update
from approver.model.text import show
from approver.settings.schema import Settings
from approver.sources.interface import Feed, Inventory


class Live(Origin):
    client: Client
    withheld: Mapping[str, str]

    def __init__(
        self, settings: Settings, session: Session, client: Client, withheld: Mapping[str, str] | None
    ) -> None:
        """Give `withheld` if the settings are an installed daemon's: the sources not to read, each with why."""
        self.settings, self.client, self._session = settings, client, session
        self.withheld, self.has_the_files = withheld or {}, withheld is None
        self._fetcher = Fetcher(client, settings, is_command=True)

    def objects(self, resource: Resource, feed: Feed | None = None) -> AsyncIterator[Json]:
        return list_all(self._session.client_for(feed, self.client) if feed else self.client, resource)

    def items(self, resource: Resource) -> list[Json]:
        return self._session.items(resource, self.client)

    def instead_of_reading(self, source: Source, inventory: Inventory | None) -> Update | None:
        return Failed(source.name, self.withheld[source.name]) if source.name in self.withheld else None

    def answer(self, index: Index, questions: set[Question]) -> dict[Question, Result]:
        return self._session.run(self._fetcher.answer_all(questions))

    def set_aside(self, obj: Json, error: Exception) -> str:
        return f"The {obj['kind']} {show(qualified_name(obj))} is set aside: {cause_of(error)}."

    def now(self) -> float:
        return SYSTEM_CLOCK.now() + self.client.skew

    def doubts(self, index: Index) -> list[str]:
        return [describe_skew(self.client.skew)] if abs(self.client.skew) > LARGE_SKEW else []
