"""A serving request: find the node's host, and prove its SANs. The vetoes then see how firm each proof is."""

from collections.abc import Iterator

from approver.model.decision import Evidence
from approver.model.inventory import Family
from approver.model.names import is_ip
from approver.model.request import Kind, Request
from approver.model.text import listing, show
from approver.policy.hosts.assembly import Host, networks_setting
from approver.policy.hosts.owners import Owners, Strength
from approver.policy.inquiry import Inquiry
from approver.policy.rules import hints, proofs
from approver.policy.rules.case import Objection, Shortfall
from approver.policy.rules.departed import terminated_instances
from approver.policy.rules.handshakes import Handshakes
from approver.policy.rules.identity import HostCase
from approver.policy.rules.proofs import Proof
from approver.sections.groups import NodeGroup, group_of


class Serving(HostCase):
    def __init__(self, inquiry: Inquiry, request: Request) -> None:
        super().__init__(inquiry, request, Kind.SERVING)
        inquiry.require(inquiry.sources(Family.SERVICE) if self.content.ips else [])
        self.find_host()
        host, self.owners = self.host, Owners(self.hosts, self.name, self.candidates)
        self._floating = self.owners.floating(self.content.ips)
        self._owned = [san for san in self.content.sans if san not in self._floating]
        known = {san: None for san in self._owned if host and (san in host.listed or self.hosts.has_name(host, san))}
        self._unknown = [san for san in self._owned if san not in known]
        self._strengths = {san: self.owners.strength_of(san) for san in known}
        self._strengths |= dict.fromkeys(self._floating, Strength.FLOATING)
        self.evidence += [Evidence(ip, source) for ip, source in self._floating.items()]
        self.evidence += [evidence for san in known if host for evidence in host.vouch(san, self.policy.domains)]
        self._hosts_evidence = self.evidence
        self._is_gone = bool(terminated_instances(self)) or (
            inquiry.facts.went_with_its_host(self.name) and not self.candidates
        )
        self._group = self._serving_group() if self._unknown or not host else None
        self._group_names: set[str] = set()
        self._by_group: dict[str, str] = {}
        self._tried: Handshakes | None = None
        self.proofs: list[Proof] = []

    @property
    def needs_host(self) -> bool:
        return not (self.is_missing and (self.proofs or self._is_gone))

    def hosts_to_believe(self) -> list[Host]:
        found = self.hosts.candidates(self.name)
        self.doubted = [host for host in found if self.hosts.is_doubtful_link(host, self.name)]
        return [host for host in found if host not in self.doubted]

    def _serving_group(self) -> NodeGroup | None:
        """Return the node's group, unless what is known of its host rules that out."""
        host = self.host
        if (self.candidates or self.policy.require_machine) and (host is None or self.hosts.is_retired(host)):
            return None
        return group_of(self.name, self.inquiry.settings.node_groups)

    def by_host(self) -> str:
        if self._unknown or not self.host:
            return ""
        return f"Every SAN is an address of {self.host.label}{' or floating' if self._floating else ''}"

    def by_group(self) -> str:
        if self._group is None:
            return ""
        self._group_names = self._group.derived_names(self.name, self.policy.domains).intersection(self._unknown)
        proof = proofs.by_group(
            self.inquiry, self.owners, self._group, self.name, self._unknown, self.host, may_look_up=not self.findings
        )
        self._by_group = dict.fromkeys(proof.proves, proof.source)
        return self._accept(proof)

    def by_current_certificate(self) -> str:
        self._tried = self._handshakes()
        return self._accept(self._tried.by_current_certificate()) if self._tried else ""

    def by_handshake(self) -> str:
        proof = self._tried.by_answers() if self._tried else None
        if isinstance(proof, Proof):
            # The two proofs add up, so only the handshake's gaps are left.
            self.proofs = [earlier._replace(gaps=()) for earlier in self.proofs]
            proof = proof._replace(sources={**proof.sources, **self._by_group})
        return self._accept(proof)

    def by_dns(self) -> str:
        inquiry = self.inquiry
        if self._tried is None:
            return ""
        for source in inquiry.sources(Family.EGRESS) if any(map(is_ip, self._owned)) else ():
            inquiry.working(source)  # The IP may be an egress address, so deny nothing while those cannot be read.
        dns = inquiry.settings.dns
        return self._accept(proofs.by_dns(inquiry, dns, self.content, self.name, self._owned)) if dns else ""

    def _handshakes(self) -> Handshakes | None:
        """Return None if no kubelet may be dialled for this request, and no name looked up."""
        inquiry, host = self.inquiry, self.host
        if self.findings or inquiry.outages or (self._is_gone and self.is_missing) or (host and not self._unknown):
            return None
        # An entry with only a name says nothing of addresses, so its node keeps the proofs of a node with no host.
        has_no_addresses = host.is_names_only if host else self.is_missing and not self.policy.require_machine
        if not (has_no_addresses and (node := inquiry.node(self.name))):
            return None
        return Handshakes(self, node, self.owners, self._owned, self._by_group)

    def _accept(self, proof: Proof | Shortfall | None) -> str:
        """Note how firmly a proof covers each SAN. Return its message if it proves the whole request."""
        if isinstance(proof, Shortfall):
            self.shortfall = proof
        if not isinstance(proof, Proof):
            return ""
        self.proofs.append(proof)
        self._strengths = dict.fromkeys(proof.covers, Strength.WEAK) | self._strengths
        self._strengths |= dict.fromkeys(proof.answered_by_dns, Strength.OWN_NAME_IN_DNS)
        if proof.gaps or proof.conflicts:
            return ""
        self.evidence = [
            *self._hosts_evidence,
            *(Evidence(san, proof.sources.get(san, proof.source)) for san in self._unknown),
        ]
        return proof.message

    def would_be_vetoed(self) -> bool:
        """Nothing is firmer than the node's host, so only the other proofs are looked at."""
        sans = self._owned if self.proofs else ()
        return any(any(self.owners.of(san, self.strength_of(san))) or self.namesakes(san) for san in sans)

    def strength_of(self, san: str) -> Strength:
        return self._strengths.get(san, Strength.UNPROVED)

    def namesakes(self, san: str) -> list[str]:
        """Name the others who have a better or equal claim to a name that is only weakly proved."""
        if san in self._group_names and san != self.name:
            return self.owners.namesakes(san)
        if self.strength_of(san) is not Strength.WEAK or (self._tried and san in self._tried.carried):
            return []
        return [f"Node {node.name}" for node in self.owners.elders_with_first_label(san)]

    def shows_its_certificate_at(self, ip: str) -> bool:
        return self._tried is not None and self._tried.kubelet.shows_its_certificate_at(ip)

    def unproved(self) -> Iterator[Objection]:
        if self.grounds:
            return
        for san in (san for san in self._unknown if self.strength_of(san) is Strength.UNPROVED):
            if source := self.owners.api_server_by(san):
                yield f"{show(san)} is an address of the API server, according to {source}", hints.not_a_servers(san)
        if self.shortfall.hint and (self.host or self._group):
            yield self.shortfall.text, self.shortfall.hint
        yield from (gap for proof in self.proofs for gap in proof.gaps)
        if self.host and not (self._group or self.shortfall.hint):
            for message, hint in (self._unknown_to(self.host, san) for san in self._unknown):
                yield "; ".join(filter(None, (message, self.shortfall.text))), hint

    def _unknown_to(self, host: Host, san: str) -> Objection:
        # An IP may be an egress address that we cannot see.
        self.inquiry.require(self.inquiry.sources(Family.EGRESS) if is_ip(san) else [])
        accounts = (f"{r.label} (it has {listing(r.ips if is_ip(san) else r.names + r.aliases)})" for r in host.records)
        message = f"{show(san)} is not an address of {' or '.join(dict.fromkeys(accounts))}"
        if guest := host.uncounted(san):
            setting = networks_setting(self.inquiry, guest)
            message = f"{san} is reported by the guest of {host.label}, but is outside {setting}"
        return message, hints.unknown_address(self.inquiry, host, self.name, san)
