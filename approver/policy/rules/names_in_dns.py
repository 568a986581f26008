"""Which names besides its own may a node get, and does DNS place a name at that node?

Whoever holds a bootstrap token chooses the node's name, and its kubelet lists whatever further names it likes. Either
could be a server's, so a name with a dot is looked up.
"""

import re
from collections.abc import Collection, Iterator

from approver.model.evidence import Addresses, Lookup
from approver.model.names import first_label, is_ip
from approver.model.text import listing
from approver.policy.inquiry import Inquiry
from approver.policy.rules.case import Objection

_ANSWER_SECONDS = 15
_CHECK_DNS = "Check the cluster's DNS. `csr-approver init` proposes evidence that needs no lookup."


def may_be_a_further_name(name: str, node: str, ips: Collection[str], domains: tuple[str, ...]) -> bool:
    """Say whether a name with a dot has a shape for which DNS may speak."""
    label = first_label(name)
    if (label == first_label(node) and not is_ip(node)) or name.endswith(tuple(f".{domain}" for domain in domains)):
        return True
    return any(re.search(rf"(?<![0-9]){ip.replace('.', '-')}$", label) for ip in ips if ":" not in ip)


def look_up(inquiry: Inquiry, name: str, proved: Collection[str]) -> list[tuple[str, ...]]:
    """Return the answers that have come: for the name as it stands, and as a pod would search for it.

    To a pod, vault.vault is a Service and db-0.db.shop a StatefulSet's pod. While an answer is missing, we wait.
    """
    answers = []
    for lookup in (Lookup(name), Lookup(name, is_searched=True)):
        answer = inquiry.ask(lookup, Addresses, max_age=_ANSWER_SECONDS)
        if not isinstance(answer, Addresses):
            inquiry.unavailable(f"Cannot resolve {name}: {answer.cause if answer else 'no answer yet'}", _CHECK_DNS)
        elif answer.failure and not _families(proved) <= _families(answer.ips):
            inquiry.unavailable(f"Cannot resolve {name} in both address families: {answer.failure}", _CHECK_DNS)
        else:
            answers.append(answer.ips)
    return answers if len(answers) == 2 else []


def _families(ips: Collection[str]) -> set[bool]:
    return {":" in ip for ip in ips}


def own_name_is_elsewhere(name: str, answers: list[tuple[str, ...]], proved: Collection[str]) -> Iterator[Objection]:
    """A node's own name need not be in DNS. If it is, it may also have IPs of a family that the request lacks."""
    for ips in answers:
        others = [ip for ip in ips if ip not in proved]
        if others and (len(others) == len(ips) or _families(others) & _families(proved)):
            yield _elsewhere(name, others)


def further_name_is_elsewhere(
    name: str, answers: list[tuple[str, ...]], proved: Collection[str]
) -> Iterator[Objection]:
    if answers and not answers[0]:
        hint = "Add that record. Or let `csr-approver init` propose a node group, which derives names without DNS."
        yield f"{name} has no address in DNS, and only DNS can show that it is this node's", hint
    for ips in answers:
        if others := [ip for ip in ips if ip not in proved]:
            yield _elsewhere(name, others)


def _elsewhere(name: str, ips: list[str]) -> Objection:
    hint = "Correct that DNS record, or give the node a name of its own."
    return f"{name} resolves to {listing(ips)}, which is no proved IP of this node", hint
