"""Is a join that we leave pending held, cleared or unknown? The head start's policy acts on the answer.

A join is held only on evidence against it. One that we merely know nothing about is cleared, and goes ahead as it
would on a cluster without us.
"""

from approver.model.decision import DENY_REASONS, RANK, HeadStart, JoinState, Reason
from approver.model.evidence import NodeRead, NodeStatus
from approver.model.inventory import Family, Role
from approver.model.names import is_localhost
from approver.policy.hosts.owners import Owners
from approver.policy.inquiry import Inquiry
from approver.policy.rules.case import Case
from approver.policy.rules.last_reads import JUST_READ

CLEARED = HeadStart(JoinState.CLEARED)
_NEED_ONLY_THE_NODES = (Reason.NODE_EXISTS, Reason.ADDRESS_CONFLICT)


def head_start_for(case: Case) -> HeadStart:
    request = case.request
    if not case.policy.deny:
        return CLEARED
    if reason := _evidence_against(case):
        return HeadStart(JoinState.HELD, reason)
    earlier = Reason(request.held_for) if request.held_for in RANK else None
    if earlier and not _could_check(case, earlier):
        return HeadStart(JoinState.UNKNOWN, earlier)
    is_all_known = request.content and not (case.inquiry.unread or _host_was_just_admitted(case))
    answer = CLEARED if is_all_known else HeadStart(JoinState.UNKNOWN)
    if answer.is_shown_by(request):
        return answer
    # A pass, or the end of a hold, is as good as an approval. So it needs the same fresh read of the Node.
    if (fresh := _read_the_node(case)) is None:
        return HeadStart(JoinState.UNKNOWN, earlier)
    return HeadStart(JoinState.HELD, Reason.NODE_EXISTS) if fresh.node and fresh.node.is_alive else answer


def _evidence_against(case: Case) -> Reason | None:
    found, inquiry = {finding.reason for finding in case.findings}, case.inquiry
    evidence = {
        # We deny these ourselves, unless the requester is a user whom we do not know.
        **{reason: reason in found for reason in DENY_REASONS},
        # Even a request whose signature we cannot check shows its name.
        Reason.LOCALHOST: Reason.LOCALHOST in found or is_localhost(case.name),
        Reason.REVOKED: Reason.REVOKED in found,
        Reason.CREDENTIAL_MISMATCH: Reason.CREDENTIAL_MISMATCH in found,
        Reason.UNBOUND_CREDENTIAL: Reason.UNBOUND_CREDENTIAL in found and _knows_all_bindings(inquiry),
        # A wiped or reset node joins again under its old Node, whose kubelet has stopped reporting.
        Reason.NODE_EXISTS: _is_alive(inquiry, case.name),
        Reason.HOST_TAKEN: Reason.HOST_TAKEN in found and any(_is_alive(inquiry, n) for n in _other_names(case)),
        Reason.GROUP_FULL: Reason.GROUP_FULL in found and _knows_all_bindings(inquiry),
        Reason.ADDRESS_CONFLICT: Reason.ADDRESS_CONFLICT in found
        and bool(Owners(case.hosts, case.name).alive_at_its_ip()),
    }
    return next((reason for reason, applies in evidence.items() if applies), None)


def _could_check(case: Case, hold: Reason) -> bool:
    unread = case.inquiry.unread - {Family.API_SERVER}
    if hold in _NEED_ONLY_THE_NODES:
        return Family.NODES not in unread
    return not (unread if hold is Reason.REVOKED else unread - {Family.REVOKED})


def _read_the_node(case: Case) -> NodeStatus | None:
    question = NodeRead(case.name)
    fresh = case.inquiry.just_read(question, NodeStatus, max_age=JUST_READ)
    # A dry run writes no pass, and must not read the Node of every waiting join again and again.
    if fresh and not (fresh.node and fresh.node.is_alive):
        return fresh
    asked = case.inquiry.ask(question, NodeStatus, max_age=JUST_READ)
    return asked if isinstance(asked, NodeStatus) else None


def _knows_all_bindings(inquiry: Inquiry) -> bool:
    """While the tokens or the hosts cannot be read, a node that has its own can look like any member of a group."""
    sources = [*inquiry.sources(Family.TOKENS, Family.POOLS), *inquiry.in_role(Role.MACHINE, Role.LIST)]
    return not any(inquiry.facts.health(source.name).error for source in sources)


def _is_alive(inquiry: Inquiry, name: str) -> bool:
    return (node := inquiry.node(name)) is not None and node.is_alive


def _host_was_just_admitted(case: Case) -> bool:
    """Its host has been let in under another name, and that Node is yet to appear. Once it does, this join is held."""
    is_taken = any(finding.reason is Reason.HOST_TAKEN for finding in case.findings)
    return is_taken and any(case.inquiry.just_admitted(n) and not case.inquiry.node(n) for n in _other_names(case))


def _other_names(case: Case) -> set[str]:
    """Return the other names under which the node's host may have joined."""
    hosts = case.hosts
    names = set[str]().union(*map(hosts.node_names_using_host, case.candidates))
    for host in case.candidates:
        names.update(link for link in hosts.links(host, case.name) if not hosts.is_doubtful_link(host, link))
    return names - {case.name}
