"""Proof by handshake: with no inventory, the network itself shows whose address this is.

A SAN is proved if the kubelet's current certificate has it, and its Node still lists it. With policy.verifyByHandshake,
so is an IP at which the node's kubelet answers. Once one IP has answered, so are the node's own name, the further names
that DNS places at its IPs, and the IPs in policy.unreachableNetworks.
"""

from collections.abc import Collection, Iterator, Sequence

from approver.model import keys
from approver.model.evidence import Certificate, Failure, Inconclusive, NoCertificateYet, Sans, ServerCertificate
from approver.model.inventory import Family, KubeletCA, Node
from approver.model.names import first_label, is_ip
from approver.model.text import listing, show
from approver.policy.hosts.owners import Owners, Strength
from approver.policy.rules import handshake_hints, names_in_dns, unreachable
from approver.policy.rules.case import Case, Objection, Shortfall
from approver.policy.rules.handshake_hints import INIT
from approver.policy.rules.kubelet import KUBELET_PORT, Kubelet, kubelet_address, why_no_hosts
from approver.policy.rules.proofs import NOT_LISTED_HINT, Proof
from approver.sections.groups import group_of

_MOST_IPS = 4
_MOST_FURTHER_NAMES = 4
_IN_A_MOMENT = "Nothing to do: it is judged again in a moment."
_WHO_HAS_IT = "Find out which computer has {}, and correct the other's --node-ip."
_SOURCE = "a handshake with its kubelet"


class Handshakes:
    """The proofs for one request. `sans` are those that need one, and `by_group` those that have one already."""

    def __init__(self, case: Case, node: Node, owners: Owners, sans: list[str], by_group: Collection[str]) -> None:
        self.kubelet = Kubelet(case.inquiry, case.request, node)
        self.carried: list[str] = []
        """The SANs that the node's current certificate proves."""
        self._inquiry, self._policy, self._node, self._owners = case.inquiry, case.policy, node, owners
        self._sans, self._by_group = sans, by_group
        self._ips = list(filter(is_ip, sans))
        self._floating = set(case.content.ips).difference(sans)
        self._is_on = case.inquiry.verifies_by_handshake()
        self._may_go_on = False
        self._first_ip = ""

    def by_current_certificate(self) -> Proof | Shortfall | None:
        inquiry = self._inquiry
        if not all(map(inquiry.working, inquiry.sources(Family.KUBELET_CA))):
            return Shortfall("its current certificate was not tried, as the kubelet CA could not be read")
        if not (self._is_on or inquiry.read(keys.KUBELET_CA, KubeletCA)):
            return None
        if isinstance(address := kubelet_address(self._node, self._may_lead_elsewhere), str):
            self._may_go_on = self._is_on and not all(map(why_no_hosts, filter(self._node.lists, self._ips)))
            return None if self._may_go_on else Shortfall(f"its current certificate was not tried, as {address}")
        answer = self.kubelet.shake(*address)
        if answer is None or isinstance(answer, Inconclusive):
            return self._no_answer(*address, answer)
        flaw = answer.cause if isinstance(answer, Failure) else self.kubelet.flaw(answer) or self._carry(answer)
        if not flaw:
            message = f"The current certificate of {self._node.name} already carries every SAN"
            return Proof(message, "the kubelet's current certificate", self._sans)
        self._may_go_on, self._first_ip = self._is_on, address[0]
        # The kubelet may only be restarting, so its request must not be denied for having waited.
        inquiry.unsure |= self._is_on and isinstance(answer, Failure) and not isinstance(answer, NoCertificateYet)
        return None if self._is_on else Shortfall(f"its current certificate proves nothing: {flaw}")

    def _may_lead_elsewhere(self, ip: str) -> bool:
        return ip in self._floating or unreachable.is_unreachable(self._policy, self._node, ip)

    def _carry(self, certificate: Certificate) -> str:
        """Note which SANs the node may keep. Say why that is not all of them, or nothing."""
        name = self._node.name
        has = [san for san in self._sans if san in certificate.sans]
        lacks = f"it lacks {listing(san for san in self._sans if san not in has)}" * (len(has) < len(self._sans))
        if lacks and not self._is_on:
            return lacks
        listed = [san for san in has if san == name or self._node.lists(san)]
        # An earlier approver may have given a worker the API server's virtual IP, which it must not keep for ever.
        unsure = [
            san for san in listed if not (self.kubelet.shows_its_certificate_at(san) if is_ip(san) else san == name)
        ]
        servers = self._of_the_api_server(unsure)
        for ip in list(filter(is_ip, servers or ()))[:_MOST_IPS]:
            if not why_no_hosts(ip) and self.kubelet.shake(ip) is None:
                self._no_answer(ip, KUBELET_PORT, None)
        lost = unsure if servers is None else [san for san in servers if not self.kubelet.shows_its_certificate_at(san)]
        self.carried = [san for san in listed if san not in lost]
        if lacks:
            return lacks
        if unlisted := [san for san in has if san not in listed]:
            return f"Node {name} no longer lists {listing(unlisted)}"
        return f"a worker keeps nothing of the API server's certificate, which may have {listing(lost)}" if lost else ""

    def _of_the_api_server(self, sans: Sequence[str]) -> list[str] | None:
        """Return those that a worker may not have, or None after noting that this is not known yet.

        The API server's certificate has the virtual IPs and names that nobody has told us about.
        """
        if not sans or self._owners.is_control_plane(self._node.name):
            return []
        shown = self._inquiry.ask(ServerCertificate(), Sans, max_age=60)
        if isinstance(shown, Sans):
            return [san for san in sans if san in shown.values]
        self._inquiry.unavailable(
            f"Cannot read the API server's certificate: {shown.cause if shown else 'no answer yet'}"
        )
        return None

    def by_answers(self) -> Proof | Shortfall | None:
        """Each step starts only once those before it have passed, so that a bad request causes few calls."""
        if not self._may_go_on:
            return None
        new = [san for san in self._sans if san not in self.carried and san not in self._by_group]
        on_its_word = unreachable.taken_on_its_word(self._policy, self._node, self._ips, self.carried)
        to_dial = [san for san in new if is_ip(san) and san not in on_its_word]
        names = [san for san in new if not is_ip(san)]
        proof = self._proof(new, [ip for ip in on_its_word if ip in new])
        out_of_reach = list(self._names_out_of_reach(names))
        if gaps := list(self._ips_out_of_reach(new, to_dial)):
            return proof._replace(gaps=[*out_of_reach, *gaps])
        # Both are asked before either is looked at, so that the answers come side by side.
        failure, servers = self._dial(to_dial, on_its_word), self._of_the_api_server(new)
        if servers:
            return proof._replace(conflicts=list(map(_in_the_api_servers_certificate, servers)))
        if gaps := [*out_of_reach, *self._others_at(filter(is_ip, new))]:
            return proof._replace(gaps=[*gaps, *([(failure.text, failure.hint)] if failure else [])])
        if failure or servers is None:
            return failure or Shortfall("the API server's certificate is not known")
        gaps = [*(gap for name in self._to_look_up(names) for gap in self._in_dns(name))]
        return proof._replace(gaps=[*gaps, *self._others_at(filter(is_ip, new))])

    def _proof(self, new: list[str], on_its_word: list[str]) -> Proof:
        name = self._node.name
        message = f"The kubelet of {name} answers at its IPs, and has its own name"
        if on_its_word or any(san != name and not is_ip(san) for san in new):
            message = f"The kubelet of {name} answers, and every other SAN follows from that"
        sources = dict.fromkeys(on_its_word, "its Node's word, under policy.unreachableNetworks")
        return Proof(message, _SOURCE, self._sans, sources=sources)

    def _ips_out_of_reach(self, new: list[str], to_dial: list[str]) -> Iterator[Objection]:
        for ip in filter(is_ip, new):
            if not self._node.lists(ip):
                yield f"Node {self._node.name} does not list {ip}", NOT_LISTED_HINT
            elif why := why_no_hosts(ip):
                yield f"No handshake is made, as {why}", "Set the kubelet's --node-ip."
        if (count := len({self._first_ip, *to_dial} - {""})) > _MOST_IPS:
            yield (
                f"Handshakes prove up to {_MOST_IPS} IPs, but there are {count}",
                f"Set the kubelet's --node-ip. {INIT}",
            )
        if not self._ips:
            yield "A handshake proves a name only together with an IP", f"Set the kubelet's --node-ip. {INIT}"

    def _names_out_of_reach(self, names: list[str]) -> Iterator[Objection]:
        own, further = self._node.name, [name for name in names if name != self._node.name]
        for name in further:
            if not self._node.lists(name):
                yield f"Node {own} does not list {show(name)}", NOT_LISTED_HINT
            elif "." in name and not names_in_dns.may_be_a_further_name(name, own, self._ips, self._policy.domains):
                hint = (
                    "If its domain is your nodes', add that to policy.domains. DNS must then have it at the node's IP."
                )
                yield (
                    f"{show(name)} is made neither of the node's name nor of its IP, and is not under policy.domains",
                    hint,
                )
            elif "." not in name and not self._is_its_short_name(name):
                hint = f"Give the kubelet a hostname that matches the node's name. {INIT}"
                yield f"{show(name)} has no dot, and is not the short Hostname of a node that has no group", hint
        if len(further) > _MOST_FURTHER_NAMES:
            yield f"Handshakes prove up to {_MOST_FURTHER_NAMES} further names, but there are {len(further)}", INIT

    def _is_its_short_name(self, name: str) -> bool:
        """A group has its own rule for this, and the operator chose that group."""
        own = self._node.name
        if name != first_label(own) or is_ip(own) or group_of(own, self._inquiry.settings.node_groups):
            return False
        return self._node.lists(name, "Hostname") and not any(self._owners.of(own, Strength.WEAK))

    def _to_look_up(self, names: list[str]) -> list[str]:
        """A short name rests on the node's own name, so that is looked up even if the request does not have it."""
        own = self._node.name
        needs_own = own not in (*self.carried, *self._by_group) and any("." not in name for name in names)
        return [name for name in dict.fromkeys([*names, *[own] * needs_own]) if "." in name]

    def _dial(self, to_dial: list[str], on_its_word: list[str]) -> Shortfall | None:
        """Return why not all of these IPs have answered or, if there are none, why no IP of the node has."""
        if to_dial:
            for ip, answer in {ip: self.kubelet.shake(ip) for ip in to_dial}.items():
                if not isinstance(answer, Certificate | NoCertificateYet):
                    return self._no_answer(ip, KUBELET_PORT, answer)
            return None
        reachable = [ip for ip in self._ips if ip not in on_its_word]
        return self._dial_until_one_answers(reachable, on_its_word)

    def _dial_until_one_answers(self, *rounds: Sequence[str]) -> Shortfall | None:
        answers: dict[str, Certificate | Failure | None] = {}
        for ips in rounds:
            if any(self.kubelet.has_answered_at(ip) for each in rounds for ip in each) or None in answers.values():
                break
            answers |= {ip: self.kubelet.shake(ip) for ip in ips[:_MOST_IPS] if not why_no_hosts(ip)}
        if any(self.kubelet.has_answered_at(ip) for ips in rounds for ip in ips):
            return None
        for ip, answer in sorted(answers.items(), key=lambda pair: pair[1] is not None):
            if not self.kubelet.who_else_is_at(ip) and not isinstance(answer, Certificate):
                return self._no_answer(ip, KUBELET_PORT, answer)
        return Shortfall(
            f"The kubelet of {self._node.name} answers at none of {listing(answers)}", _WHO_HAS_IT.format("those")
        )

    def _others_at(self, ips: Iterator[str]) -> Iterator[Objection]:
        return ((why, _WHO_HAS_IT.format(ip)) for ip in ips if (why := self.kubelet.who_else_is_at(ip)))

    def _in_dns(self, name: str) -> Iterator[Objection]:
        answers = names_in_dns.look_up(self._inquiry, name, self._ips)
        check = (
            names_in_dns.own_name_is_elsewhere if name == self._node.name else names_in_dns.further_name_is_elsewhere
        )
        if gaps := list(check(name, answers, self._ips)):
            yield from gaps
            return
        # Otherwise a node could list a bank's name and its IP, and get both on its word alone.
        for ips in ([ip for ip in found if ip in self._ips] for found in answers if found):
            if self._dial_until_one_answers(ips):
                hint = "Point that record at an IP where the kubelet answers, or take the name off the Node."
                yield f"{name} resolves to {listing(ips)}, where this node's kubelet has not answered", hint

    def _no_answer(self, ip: str, port: int, failure: Failure | None) -> Shortfall:
        self._inquiry.unsure |= self._is_on
        if failure is None:
            self._inquiry.unavailable(waiting := f"The kubelet at {ip} port {port} has not answered yet", _IN_A_MOMENT)
            return Shortfall(waiting, _IN_A_MOMENT)
        if not self._is_on:
            return Shortfall(f"its current certificate was not read, as {failure.cause}")
        answered = [own for own in self._ips if self.kubelet.has_answered_at(own)]
        is_public = unreachable.is_public(self._node, ip)
        return Shortfall(*handshake_hints.failed(self._node.name, ip, port, failure, answered, is_public=is_public))


def _in_the_api_servers_certificate(san: str) -> Objection:
    hint = (
        "If it is a virtual IP or name of the API server, set the kubelet's --node-ip or hostname. If your "
        "installer lists every worker there, as KubeKey does, let `csr-approver init` propose a node group."
    )
    return f"{show(san)} is in the API server's certificate, and this is no control-plane node", hint
