"""Keep the proof by handshake beside what `init` proposes, and let it cover what no group can foresee."""

from collections import Counter
from collections.abc import Iterator

from approver.commands.init.draft import Draft
from approver.commands.init.networks import Networks, least_support
from approver.commands.reading.survey import Survey
from approver.model.evidence import Answer, Question
from approver.model.inventory import Node
from approver.model.names import is_ip, is_node_name
from approver.policy.hosts.assembly import Hosts
from approver.policy.rules.kubelet import Kubelet, why_no_hosts
from approver.policy.rules.names_in_dns import may_be_a_further_name
from approver.policy.rules.unreachable import is_public, taken_on_its_word
from approver.sections.values import PUBLIC
from approver.telling.forecast import next_request, next_sans

_MOST_IPS = 8


def keep_it_on(draft: Draft, survey: Survey) -> dict[str, set[str]]:
    """Call this if the handshake was on. Return for each node the IPs that it covers, which then need no group."""
    hosts = Hosts(survey.inquiry())
    nodes = [node for node in survey.index.nodes() if not any(host.ips for host in hosts.candidates(node.name))]
    if not nodes:
        return {}
    comment = (
        "Other settings turn the proof by handshake off, so verifyByHandshake keeps it on. Each name or IP may then be "
        "proved by either, and a group's `networks` limit nothing. Set it to false to allow only those."
    )
    draft.add("policy", {"verifyByHandshake": True}, comment)
    _propose_domains(draft, survey, nodes)
    networks = Networks(survey.index.nodes())
    return _propose_public(draft, survey, [node for node in nodes if networks.lone_ips(node)])


def _propose_domains(draft: Draft, survey: Survey, nodes: list[Node]) -> None:
    support = Counter(domain for node in nodes for domain in set(_foreign_domains(node, survey)))
    if shared := sorted(domain for domain, count in support.items() if count >= least_support(survey.index.nodes())):
        comment = "The Nodes have further names under `domains`. Each is proved if DNS has it at that node's IP."
        draft.add("policy", {"domains": shared}, comment)


def _foreign_domains(node: Node, survey: Survey) -> Iterator[str]:
    for name in (san for san in next_sans(node) if "." in san and not is_ip(san) and is_node_name(san)):
        if not may_be_a_further_name(name, node.name, node.ips, survey.settings.policy.domains):
            yield name.partition(".")[2]


def _propose_public(draft: Draft, survey: Survey, nodes: list[Node]) -> dict[str, set[str]]:
    answered, with_public = (
        _answering(survey, nodes),
        survey.settings.with_policy(unreachable_networks=(PUBLIC,)).policy,
    )
    closed = {
        node.name: set(taken_on_its_word(with_public, node, _ips(node), ())) - answered[node.name]
        for node in nodes
        if answered[node.name]
    }
    why = "A Node's word is then taken for its public IP, once another of its IPs has answered (docs/threat-model.md)."
    # A kubelet writes its own Node, so one alone must not get this for all.
    if sum(map(bool, closed.values())) >= least_support(survey.index.nodes()):
        draft.add("policy", {"unreachableNetworks": [PUBLIC]}, f"The kubelets do not answer at their public IPs. {why}")
        return {name: ips | closed.get(name, set()) for name, ips in answered.items()}
    if any(is_public(node, ip) for node in nodes if not answered[node.name] for ip in _ips(node)):
        comment = (
            f"If the pods reach the kubelets, but not at their public IPs, add this to policy for new nodes. {why}"
        )
        draft.suggest(comment, {"policy": {"unreachableNetworks": [PUBLIC]}})
    return answered


def _ips(node: Node) -> list[str]:
    return [san for san in next_sans(node) if is_ip(san) and not why_no_hosts(san)][:_MOST_IPS]


def _answering(survey: Survey, nodes: list[Node]) -> dict[str, set[str]]:
    """Dial every IP. The rules would not, for a node whose current certificate has them all."""

    def shake_hands() -> tuple[dict[str, set[str]], set[Question]]:
        inquiry, answered = survey.inquiry(), {}
        for node in nodes:
            kubelet = Kubelet(inquiry, next_request(node, survey.now), node)
            for ip in _ips(node):
                kubelet.shake(ip)
            answered[node.name] = set(filter(kubelet.has_answered_at, _ips(node)))
        return answered, {need for need in inquiry.needs if isinstance(need, Question)}

    results = survey.origin.answer(survey.index, shake_hands()[1])
    survey.index.answers |= {question: Answer(result) for question, result in results.items()}
    return shake_hands()[0]
