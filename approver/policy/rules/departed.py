"""A node whose computer is gone gets nothing more: whoever still has its certificate is not that computer."""

from collections.abc import Iterator

from approver.model import keys
from approver.model.inventory import Record, Role
from approver.model.text import cluster_flag, shell_word
from approver.policy.rules.case import Case, Objection


def _revoke(case: Case) -> str:
    command = f"csr-approver revoke {cluster_flag(case.inquiry.settings.workload_cluster)}{shell_word(case.name)}"
    return f"If that computer is gone, someone else has its certificate. End that identity: `{command}`."


def terminated_instances(case: Case) -> list[Record]:
    """Return the node's own instance, if its cloud shows that terminated and no other instance has the name.

    The data need not be current, as a terminated instance never comes back. So an outage holds no renewal up.
    """
    inquiry = case.inquiry
    if not inquiry.in_role(Role.INSTANCE):
        return []
    own = {instance for host in case.hosts.of_node(case.name) for instance in host.instances}
    own = own or {node.instance for node in [inquiry.node(case.name)] if node and node.instance}
    clues = [instance.identifier for instance in own] or [case.name]
    found = [inquiry.read(keys.terminated(clue), Record) for clue in clues]
    return [record for records in found for record in records] if all(found) else []


def terminated(case: Case) -> Iterator[Objection]:
    for record in terminated_instances(case):
        case.inquiry.working(case.inquiry.facts.source(record.source))  # A new instance may get the name.
        yield f"{case.name} is {record.label}, which is terminated", _revoke(case)


def came_back(case: Case) -> Iterator[Objection]:
    case.inquiry.keys.add(keys.claim(case.name))
    if case.inquiry.node(case.name) and not case.hosts.of_node(case.name):
        yield f"Node {case.name} and its host were deleted, and the Node came back with no new join", _revoke(case)
