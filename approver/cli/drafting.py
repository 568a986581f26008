"""The steps of `init`, for a live cluster or a dump."""

from collections.abc import Callable, Iterator
from urllib.parse import urlsplit

from approver.cli.carrying_over import carry_over
from approver.cli.inputs import Inputs
from approver.commands import live, offline
from approver.commands.dump import HOW_TO_DUMP, Dump
from approver.commands.init import groups, inventories
from approver.commands.init.draft import Draft
from approver.commands.installs import DEPLOYMENTS
from approver.commands.survey import Survey
from approver.errors import ApproverError, SourceError
from approver.kube.fields import Json
from approver.kube.resources import CONFIG_MAPS, NODES, Resource
from approver.model.inventory import ApiServerAddresses, Node
from approver.model.names import parse_network, within
from approver.settings import loading
from approver.sources.cluster import api_server, nodes
from approver.sources.interface import Feed


class Drafter:
    def __init__(self, inputs: Inputs, step: Callable[[str], None]) -> None:
        self.warnings: list[str] = []
        self._inputs = inputs
        self._step = step
        wanted: list[Feed | Resource] = [DEPLOYMENTS, *inventories.preset_feeds().values()]
        self._dump = Dump(inputs.files, step, also=wanted) if inputs.files else None

    def draft(self) -> Draft:
        objects = self._list(NODES)
        found = [node for node in map(nodes.FEED.read, objects) if isinstance(node, Node)]
        if not found:
            remedy = HOW_TO_DUMP if self._dump else "Check --kubeconfig and --context, and that you may list them."
            raise ApproverError(" ".join(["No Nodes were found.", *self.warnings, remedy]))
        draft = Draft()
        inventories.Finder(draft, found, self._list).find_all()
        inventories.suggest_management_cluster(draft, objects)
        groups.propose_groups(draft, groups.nodes_without_addresses(self.survey(draft)))
        groups.reserve_virtual_ips(draft, self._api_servers(found), found)
        carry_over(draft, self._list)
        return draft

    def survey(self, draft: Draft) -> Survey:
        inputs, settings = self._inputs, loading.validate(draft.settings, "The proposed settings")
        self._step("Trying the settings")
        if self._dump:
            return offline.survey_dump(self._dump, settings, inputs.now)
        return live.survey_cluster(
            inputs.session, inputs.client, settings, now=inputs.now, withheld={}, tap=lambda *_: None
        )

    def _list(self, resource: Resource) -> list[Json]:
        self._step(f"Reading {resource.plural}")
        try:
            return self._dump.objects(resource) if self._dump else self._inputs.session.items(resource)
        except SourceError as error:
            self.warnings.append(f"Cannot read {resource.plural}, so they are left out: {error}.")
            return []

    def _api_servers(self, found: list[Node]) -> Iterator[str]:
        """Endpoints are left out: they are the servers themselves, whose Nodes may be yet to come."""
        for feed in (feed for feed in api_server.FEEDS if feed.resource.kind == CONFIG_MAPS.kind):
            for item in map(feed.read, self._list(feed.resource)):
                yield from item.values if isinstance(item, ApiServerAddresses) else ()
        # Outside the nodes' networks, the operator's own server address may be a proxy's.
        own = "" if self._dump else urlsplit(self._inputs.client.login.server).hostname or ""
        if within(own, map(parse_network, groups.networks_of(found))):
            yield own
