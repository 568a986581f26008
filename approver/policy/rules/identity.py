"""Which host is this node, and may the node have it?"""

from collections.abc import Iterator, Sequence

from approver.model import keys
from approver.model.decision import Evidence
from approver.model.inventory import Family, Role
from approver.model.names import is_ip
from approver.model.request import Kind, Request
from approver.model.text import listing, show
from approver.model.times import format_time
from approver.policy.hosts.assembly import Host
from approver.policy.inquiry import Inquiry
from approver.policy.rules import hints
from approver.policy.rules.case import Case, Objection, Shortfall


class HostCase(Case):
    """A request that depends on the node's host: found, missing, ambiguous or unavailable."""

    host: Host | None = None
    is_missing = False
    is_first_join = False
    doubted: Sequence[Host] = ()
    """Hosts that are linked to the node, by a link that proves nothing yet."""
    shortfall = Shortfall("")
    """Why a handshake did not stand in for a host."""

    def find_host(self) -> None:
        inquiry = self.inquiry
        inquiry.require(inquiry.in_role(Role.MACHINE, Role.LIST))
        self.candidates = found = self.hosts_to_believe()
        self.is_missing = not found or (self.policy.require_machine and not any(host.machines for host in found))
        if self.is_missing:
            inquiry.require([] if found else inquiry.sources(Family.INFRASTRUCTURE))
            inquiry.require_whole(inquiry.in_role(Role.INSTANCE))
            return
        for host in found:
            self._require_sources_of(host)
        if len(found) > 1 or (host := found[0]).is_ambiguous:
            return
        if all(record.fault for record in host.records):
            hint = f"Correct the entry, or run `csr-approver admit --remove {self.name}`."
            inquiry.unavailable(host.records[0].fault, hint)
            return
        inquiry.unsure |= any(record.fault for record in host.records)
        self.host = host
        if self.hosts.has_name(host, self.name):
            self.evidence += host.vouch(self.name, self.policy.domains)

    def hosts_to_believe(self) -> list[Host]:
        return self.hosts.candidates(self.name)

    def _require_sources_of(self, host: Host) -> None:
        inquiry = self.inquiry
        inquiry.require([inquiry.facts.source(record.source) for record in host.records])
        inquiry.require([inquiry.facts.source(m.infrastructure_at[0]) for m in host.machines if m.infrastructure_at])
        for instance in host.instances:
            (inquiry.require if host.shown(instance) else inquiry.require_whole)(self.hosts.clouds(host, instance))


class Renewal(HostCase):
    """A client renewal. It reads as little as possible, so that a broken inventory cannot cost a node its identity."""

    def __init__(self, inquiry: Inquiry, request: Request) -> None:
        super().__init__(inquiry, request, Kind.RENEWAL)
        if self.policy.require_machine:
            inquiry.require(inquiry.in_role(Role.MACHINE))
            self.candidates = self.hosts.of_node(self.name)
            self.is_missing = not any(host.machines for host in self.candidates)

    def by_its_own_certificate(self) -> str:
        self.evidence.append(Evidence(self.name, "the requester's own client certificate"))
        return f"Node {self.name} exists and renews its own client certificate"


def node_not_found(case: Case) -> Iterator[Objection]:
    inquiry = case.inquiry
    if inquiry.node(case.name) is None and inquiry.require(inquiry.sources(Family.NODES)):
        hint = (
            "After a scale-down there is nothing to do. If the Node was deleted by mistake, restart its kubelet. If it "
            "keeps asking and you do not trust it, run `csr-approver revoke`."
        )
        yield f"A {case.kind} request comes from an existing node, but there is no Node {case.name}", hint


def no_host(case: HostCase) -> Iterator[Objection]:
    if case.is_missing and case.candidates:
        known_as = case.candidates[0].label
        yield f"policy.requireMachine is set, but {case.name} is known only as {known_as}", "Create a Machine for it."
    elif case.is_missing and case.doubted:
        yield hints.doubtful_link(case.inquiry, case.doubted[0], case.name)
    elif case.is_missing and case.shortfall.hint:
        yield case.shortfall.text, case.shortfall.hint
    elif case.is_missing:
        message, hint = hints.no_host(case.inquiry, case.name)
        yield "; ".join(filter(None, (message, case.shortfall.text))), hint


def ambiguous(case: HostCase) -> Iterator[Objection]:
    if len(case.candidates) > 1 or case.candidates[0].is_ambiguous:
        found = listing(record.label for host in case.candidates for record in host.records)
        yield f"Expected one host for {case.name}, but found {found}", hints.ambiguous(case.candidates)


def has_two_provider_ids(case: HostCase) -> bool:
    """Say whether the Node and its host both name an instance, of the same platform."""
    instance, node = case.host and case.host.instance, case.inquiry.node(case.name)
    return bool(instance and instance.cloud and node and node.instance and node.instance.cloud == instance.cloud)


def other_instance(case: HostCase) -> Iterator[Objection]:
    host, node = case.host, case.inquiry.node(case.name)
    if host and node and not host.may_be(node.instance):
        ids = f"{show(node.provider_id)}, but {host.label} has {show(host.provider_id)}"
        hint = "If the Node is left over from an earlier instance with this name, delete the Node."
        yield f"Node {case.name} has the provider ID {ids}", hint


def has_cloud(case: HostCase) -> bool:
    host = case.host
    return bool(host and (host.cloud_records or case.hosts.running(host, host.instance) is not None))


def not_running(case: HostCase) -> Iterator[Objection]:
    host, hosts = case.host, case.hosts
    if host and (hosts.running(host, host.instance) is False or any(map(hosts.is_stopped, host.cloud_records))):
        instance, shown = host.instance, host.cloud_records
        said = [f"{r.label} is {show(r.status or 'listed')}" for r in host.records if r not in shown]
        said += [f"{r.label} is {show(r.status)}" for r in shown] or ["the cloud does not show it"]
        clouds = hosts.clouds(host, instance) if instance else []
        scope = listing(dict.fromkeys(s.scope for s in [case.inquiry.facts.source(r.source) for r in shown] or clouds))
        what = show(host.provider_id) if instance else host.label
        hint = "Start the instance. If it does run, bring it into the source's scope (region, tag, VPC or folder)."
        yield f"{what} should be running among {scope}: {', but '.join(said)}", hint


def host_taken(case: HostCase) -> Iterator[Objection]:
    """One host gets one identity."""
    inquiry, hosts, host, name = case.inquiry, case.hosts, case.candidates[0], case.name
    links = hosts.links(host, name)
    for link in sorted(links if case.is_first_join else links - {name}):
        message = f"{host.label} should be free for {name}, but is already linked to Node {show(link)}"
        yield message, hints.linked(inquiry, host, link, name)
    if name in links and hosts.has_name(host, name):
        return
    hint = "A host gets one node name. If it was renamed, delete the old Node and allow 15 minutes from its approval."
    others = hosts.node_names_using_host(host) - {name}
    if case.kind is Kind.SERVING and name in host.names:
        # Whoever holds a token can join under this host's IP. That must not cost its real node the certificate.
        others = frozenset(other for other in others if not is_ip(other))
    for other in sorted(others):
        if inquiry.node(other):
            yield f"{host.label} has joined as {other}, so cannot be {name}", hint
        elif (claimed := inquiry.just_admitted(other)) is not None:
            yield f"{host.label} was admitted as {other} at {format_time(claimed)}, so cannot be {name}", hint
        inquiry.keys.add(keys.claim(other))


def host_is_revoked(case: HostCase) -> Iterator[Objection]:
    """A revoked computer must not come back under another of its names."""
    host = case.candidates[0]
    names = case.hosts.node_names_using_host(host).union(record.link for record in host.records) - {case.name}
    if host.names - {case.name}:
        case.inquiry.require(case.inquiry.sources(Family.REVOKED))
    for revocation in filter(None, map(case.inquiry.revocation, sorted(names))):
        story, hint = hints.revoked(revocation, case.inquiry.settings.workload_cluster)
        yield f"{host.label} vouches for nothing, as {story}", hint
