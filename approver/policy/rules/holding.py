"""Which waiting joins we keep kube-controller-manager from approving: only those against which there is evidence.

A join that we merely know nothing about goes ahead, as it would on a cluster without us.
"""

from collections.abc import Iterable

from approver.model.decision import Finding, Reason
from approver.model.inventory import Family, Role
from approver.model.request import Kind, State
from approver.policy.inquiry import Inquiry
from approver.policy.rules.case import Case


def hold_for(case: Case, findings: Iterable[Finding]) -> Reason | None:
    if case.kind is not Kind.BOOTSTRAP or case.request.state is not State.PENDING or not case.policy.deny:
        return None
    found = {finding.reason for finding in findings}
    evidence = {
        Reason.REVOKED: Reason.REVOKED in found,
        Reason.CREDENTIAL_MISMATCH: Reason.CREDENTIAL_MISMATCH in found,
        Reason.UNBOUND_CREDENTIAL: Reason.UNBOUND_CREDENTIAL in found and _knows_all_bindings(case.inquiry),
        # A wiped or reset node joins again under its old Node, which is no longer Ready.
        Reason.NODE_EXISTS: _is_ready(case.inquiry, case.name),
        Reason.HOST_TAKEN: Reason.HOST_TAKEN in found and any(_is_ready(case.inquiry, n) for n in _other_names(case)),
    }
    return next((reason for reason, applies in evidence.items() if applies), None)


def _knows_all_bindings(inquiry: Inquiry) -> bool:
    """While the tokens or the hosts cannot be read, a credential that is bound can look unbound."""
    sources = [*inquiry.sources(Family.TOKENS, Family.POOLS), *inquiry.in_role(Role.MACHINE, Role.LIST)]
    return not any(inquiry.facts.health(source.name).error for source in sources)


def _is_ready(inquiry: Inquiry, name: str) -> bool:
    return (node := inquiry.node(name)) is not None and node.ready


def _other_names(case: Case) -> set[str]:
    """Return the other names under which the node's host may have joined."""
    hosts = case.hosts
    names = (hosts.node_names_using_host(host) | hosts.links(host, case.name) for host in case.candidates)
    return set().union(*names) - {case.name}
