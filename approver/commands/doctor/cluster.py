"""All that `doctor` reads of one cluster. Each kind is read once, however many checks look at it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from approver.commands.doctor.check import Check, Status
from approver.commands.reading.session import Session
from approver.commands.reading.survey import Survey
from approver.errors import ApproverError, cause_of
from approver.kube import guard
from approver.kube.client import Client
from approver.kube.fields import Json
from approver.kube.resources import Resource


@dataclass
class Cluster:
    """Its methods raise SourceError, which `attempt` reports for every check alike."""

    survey: Survey
    session: Session
    caller: Client
    daemon: Client | None
    """A client with the daemon's rights, unless the caller may not borrow them."""
    _objects: dict[Resource, list[Json]] = field(default_factory=dict)

    def objects(self, resource: Resource) -> list[Json]:
        if resource not in self._objects:
            self._objects[resource] = self.session.items(resource, self.caller)
        return self._objects[resource]

    @cached_property
    def guards(self) -> list[guard.Guard]:
        return self.session.run(guard.read_installed(self.caller))

    def attempt(self, what: str, check: Callable[["Cluster"], Iterator[Check]]) -> Iterator[Check]:
        try:
            yield from check(self)
        except ApproverError as error:
            yield Check(Status.UNCHECKED, f"Could not check {what}: {cause_of(error)}")
