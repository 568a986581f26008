"""The steps of `init`, for a live cluster or a dump."""

from collections.abc import Callable
from contextlib import suppress
from urllib.parse import urlsplit

from approver.commands.init import api_server, handshake, inventories
from approver.commands.init.applying import how_to_apply
from approver.commands.init.draft import Draft
from approver.commands.init.groups import GroupFinder
from approver.commands.init.networks import spelled
from approver.commands.init.other_approver import carry_over
from approver.commands.reading import reader
from approver.commands.reading.bypasses import CLUSTER_ROLES
from approver.commands.reading.dump import HOW_TO_DUMP, Dump
from approver.commands.reading.inputs import Inputs
from approver.commands.reading.installs import CLUSTER_ROLE_BINDINGS, DEPLOYMENTS
from approver.commands.reading.offline import Offline
from approver.commands.reading.survey import Survey
from approver.commands.reading.virtual_ips import cert_sans
from approver.errors import ApproverError, SourceError
from approver.kube.fields import Json, text
from approver.kube.listing import locate
from approver.kube.resources import MUTATING_POLICIES, NODES, Resource
from approver.model.inventory import Node
from approver.model.names import parse_network, within
from approver.model.text import listing
from approver.settings import loading
from approver.settings.schema import Settings
from approver.sources.cluster import nodes
from approver.telling.trial import would_approve


class Drafter:
    def __init__(self, inputs: Inputs, step: Callable[[str], None]) -> None:
        self.warnings: list[str] = []
        self._inputs = inputs
        self._step = step
        presets = (feed.resource for feed in inventories.preset_feeds().values())
        wanted = [DEPLOYMENTS, CLUSTER_ROLES, CLUSTER_ROLE_BINDINGS, *presets]
        self._dump = Dump(inputs.files, step, also=wanted) if inputs.files else None

    def draft(self, *, guard: bool) -> Draft:
        objects = self._list(NODES)
        found = [node for node in map(nodes.FEED.read, objects) if isinstance(node, Node)]
        if not found:
            remedy = HOW_TO_DUMP if self._dump else "Check --kubeconfig and --context, and that you may list them."
            raise ApproverError(" ".join(["No Nodes were found.", *self.warnings, remedy]))
        draft = Draft(has_guard=guard)
        is_set_up = self._start_from_the_install(draft)
        had_handshake = self._has_handshake()
        if not is_set_up:
            inventories.Finder(draft, found, self._list).find_all()
            inventories.suggest_management_cluster(draft, objects)
        api_server.propose_control_plane(draft, self.survey(draft))
        by_handshake = handshake.keep_it_on(draft, self.survey(draft)) if had_handshake else {}
        # Talos gives all nodes one token, and has no way to give a node another.
        is_talos = sum("Talos" in text(obj, "status", "nodeInfo", "osImage") for obj in objects) > len(objects) / 2
        GroupFinder(
            draft, self.survey(draft), ("any" if is_talos else "token") if guard else "", by_handshake
        ).propose()
        api_server.propose_addresses(draft, self.survey(draft), self._clues_to_the_api_server())
        if not is_set_up:
            carry_over(draft, self._list)
            self._drop_what_would_undo_it(draft)
        if "nodeGroups" in draft.settings and self._can_shorten_lifetimes():
            comment = "A group's IPs move between nodes. With certificates.servingLifetime, old certificates end soon."
            draft.suggest(comment, {}, {"certificates": {"servingLifetime": "24h"}})
        return draft

    def _start_from_the_install(self, draft: Draft) -> bool:
        """Keep what the operator has set. Say whether that includes sources or groups, which are then left alone."""
        if (name := self._inputs.settings_name) is None:
            return False
        file = self._inputs.settings_file(name)
        whole, own = file.validate(), loading.validate(file.as_stored or file.document, file.name).as_written()
        draft.settings = own if whole.names_evidence else draft.settings | own
        draft.chart_hosts = whole.as_written().get("hosts", [])[len(own.get("hosts", ())) :]
        draft.how_to_apply = how_to_apply(self._inputs.install)
        return whole.names_evidence

    def _has_handshake(self) -> bool:
        """Say whether the installed settings prove addresses by handshake or, with none, whether the defaults would."""
        settings = self._inputs.settings_file(self._inputs.settings_name).validate()
        return self._read(settings).inquiry().verifies_by_handshake()

    def _can_shorten_lifetimes(self) -> bool:
        with suppress(SourceError):
            return not self._dump and bool(self._inputs.session.run(locate(self._inputs.client, MUTATING_POLICIES)))
        return False

    def _drop_what_would_undo_it(self, draft: Draft) -> None:
        """Leave out those of another approver's settings that defeat the groups or the guard."""
        if draft.has_guard and "nodeClientCert" in draft.settings:
            draft.comment_out("nodeClientCert", "The old approver had this. With the guard, it would let no node join:")
        if "dns" not in draft.settings:
            return
        without = Draft({section: value for section, value in draft.settings.items() if section != "dns"})
        if not (needing_dns := self._approved(draft) - self._approved(without)):
            draft.comment_out("dns", "The settings above prove more than the old approver's rules, which were:")
            return
        # The old ranges are often wide enough to hold the cluster's Services too.
        everyone, allowed = (
            self.survey(draft).index.nodes(),
            list(map(parse_network, draft.settings["dns"]["networks"])),
        )
        ips = (ip for node in everyone if node.name in needing_dns for ip in node.ips if within(ip, allowed))
        comment = f"Only {listing(sorted(needing_dns))} need these rules, so `networks` has only their IPs."
        draft.settings["dns"]["networks"] = spelled(map(parse_network, ips))
        draft.add("dns", {}, comment)

    def _approved(self, draft: Draft) -> set[str]:
        return {request.name for request, decision in self.survey(draft).forecast() if would_approve(decision)}

    def survey(self, draft: Draft) -> Survey:
        hosts = {"hosts": [*draft.settings.get("hosts", ()), *draft.chart_hosts]}
        return self._read(loading.validate(draft.settings | hosts, "The proposed settings"))

    def _read(self, settings: Settings) -> Survey:
        inputs = self._inputs
        self._step("Trying the settings")
        origin = Offline(settings, self._dump) if self._dump else inputs.live(settings, inputs.client)
        return inputs.run(reader.read(origin, inputs.now))

    def _list(self, resource: Resource) -> list[Json]:
        self._step(f"Reading {resource.plural}")
        try:
            return self._dump.objects(resource) if self._dump else self._inputs.session.items(resource)
        except SourceError as error:
            self.warnings.append(f"Cannot read {resource.plural}, so they are left out: {error}.")
            return []

    def _clues_to_the_api_server(self) -> list[str]:
        if self._dump:
            return cert_sans(self._list)
        client = self._inputs.client
        own = urlsplit(client.login.server).hostname or ""
        with suppress(SourceError):  # `doctor` looks again, and says if it cannot.
            return [*cert_sans(self._list), *self._inputs.session.run(client.server_addresses()), own]
        return [*cert_sans(self._list), own]
