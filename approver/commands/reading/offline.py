"""A dump as the origin of a survey. Nothing here opens a connection."""

from collections.abc import AsyncIterator
from typing import NoReturn

from approver.clock import SYSTEM_CLOCK
from approver.commands.reading.dump import Dump
from approver.commands.reading.origin import Origin
from approver.engine import catalog
from approver.engine.index import Index
from approver.errors import InputError
from approver.kube.fields import Json, moment, qualified_name
from approver.kube.resources import NODE_LEASES, Resource
from approver.model.evidence import Failure, Inconclusive, NodeRead, NodeStatus, Question, Result
from approver.model.inventory import Family, KubeletCA, Role
from approver.model.sources import Failed, Listed, Source, Update
from approver.model.text import show
from approver.settings.schema import Settings
from approver.sources.interface import Feed, Inventory, Sweep
from approver.sources.machines import entry as machines
from approver.sources.registry import exports


class Offline(Origin):
    def __init__(self, settings: Settings, dump: Dump) -> None:
        self.settings, self._dump, self._snapshot = settings, dump, dump.snapshot
        self._unavailable = dump.snapshot.unavailable if dump.snapshot else {}
        replayed = (exports()[key].replay(getattr(settings, key), found) for key, found in dump.exports.items())
        exported = {catalog.ignoring(source, settings): items for each in replayed for source, items in each.items()}
        self.more_sources, self._exported = exported, {source.name: items for source, items in exported.items()}

    async def objects(self, resource: Resource, feed: Feed | None = None) -> AsyncIterator[Json]:
        for obj in self.items(resource):
            yield obj

    def items(self, resource: Resource) -> list[Json]:
        return self._dump.objects(resource)

    def instead_of_reading(self, source: Source, inventory: Inventory | None) -> Update | None:
        name, snapshot = source.name, self._snapshot
        if name in self._unavailable:
            return Failed(name, self._unavailable[name])
        if snapshot and name in snapshot.clouds:
            return Listed(name, snapshot.records(name), gap=snapshot.gaps.get(name, ""))
        if name in self._exported:
            return Listed(name, self._exported[name])
        if name == Family.KUBELET_CA and (self.settings.kubelet_ca.file or (snapshot and snapshot.has_kubelet_ca)):
            return Listed(name, {"": KubeletCA("")})  # No handshake is made, so all that matters is that there is one.
        ways = ", or ".join(["use a snapshot", *(export.advice for export in exports().values())])
        return Failed(name, f"the input has no data from it; {ways}") if isinstance(inventory, Sweep) else None

    def answer(self, index: Index, questions: set[Question]) -> dict[Question, Result]:
        leases = {obj["metadata"]["name"]: obj for obj in self.items(NODE_LEASES)}

        def recall(question: Question) -> Result:
            if not isinstance(question, NodeRead):
                recorded = self._snapshot.result(question) if self._snapshot else None
                return recorded or Inconclusive("-f opens no connection, and no result is recorded")
            if question.with_lease and NODE_LEASES.plural in self._unavailable:
                return Failure(self._unavailable[NODE_LEASES.plural])
            try:
                return NodeStatus(index.node(question.node), moment(leases.get(question.node), "spec", "renewTime"))
            except ValueError as error:
                self.set_aside(leases[question.node], error)

        return {question: recall(question) for question in questions}

    def set_aside(self, obj: Json, error: Exception) -> NoReturn:
        where = f"{self._dump.origin(obj)}: in the {obj['kind']} {show(qualified_name(obj))}"
        raise InputError(f"{where}, {error}.") from error

    def now(self) -> float:
        return (self._snapshot.taken_at if self._snapshot else self._dump.newest) or SYSTEM_CLOCK.now()

    def doubts(self, index: Index) -> list[str]:
        gaps = list(self._dump.warnings)
        if not index.nodes():
            gaps.append("The input has no Nodes, so every node counts as absent. Add: kubectl get nodes -o yaml")
        if self.settings.machines and not index.records_in_role(Role.MACHINE):
            out_of_scope = [feed.resource.group for feed in machines.UNSCOPED if self.items(feed.resource)]
            # A snapshot has all that the default settings read, so it cannot have left OpenShift's Machines out.
            if out_of_scope or self.settings.names_machines or self._snapshot is None:
                gaps.append(machines.missing_from_dump(self.settings.machines, out_of_scope=out_of_scope))
        needed = (feed for feed in catalog.feeds(self.settings) if feed.how_to_dump and self._snapshot is None)
        absent = (feed for feed in needed if not self.items(feed.resource))
        return gaps + [f"The input has none of {feed.source.scope}. Add: {feed.how_to_dump}" for feed in absent]
