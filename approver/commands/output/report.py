"""Verdicts as data, for -o json, yaml and hosts."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import yaml

from approver.kube.fields import Json
from approver.model.decision import Decision, Judgement, Reason, Verdict
from approver.model.inventory import Node
from approver.model.names import usable
from approver.model.request import Request, State
from approver.model.times import format_time


class Row(NamedTuple):
    request: Request
    decision: Decision
    cluster: str = ""
    review: str = ""
    """For an approved request that is not plainly right, what we think of it."""

    @property
    def is_fine(self) -> bool:
        is_refused = self.decision.verdict in (Verdict.WAIT, Verdict.DENY) or self.decision.hold is not None
        is_refused |= (
            self.request.state is State.PENDING
            and self.decision.verdict is Verdict.APPROVE
            and bool(self.decision.findings)
        )
        return (
            not is_refused
            and self.request.state in (State.PENDING, State.APPROVED)
            and self.review in ("", "overtaken")
        )


def rows_of(judgements: Iterable[Judgement], cluster: str = "") -> list[Row]:
    return [Row(request, decision, cluster) for request, decision in judgements]


def unread_row(cluster: str, fault: str, now: float) -> Row:
    """Show a cluster that cannot be read as a request that waits, so that no filter or script overlooks it."""
    request = Request("-", "", now, "", "", (), (), None, None)
    hint = "Run `csr-approver doctor`, and look at the Events of that Cluster."
    return Row(request, Decision(Verdict.WAIT, None, Reason.SOURCE_UNAVAILABLE, fault, hint), cluster)


def as_item(row: Row) -> Json:
    request, decision, cluster, review = row
    return ({"cluster": cluster} if cluster else {}) | {
        **({"review": review} if review else {}),
        "name": request.name,
        "kind": decision.kind and decision.kind.value,
        "node": request.node,
        "requester": request.username,
        "created": format_time(request.created),
        "state": request.state.value,
        "verdict": decision.verdict.value,
        "reason": decision.reason.value,
        "message": decision.message,
        "hint": decision.hint,
        "held": decision.hold and decision.hold.value,
        "headStart": decision.head_start and decision.head_start.state.value,
        "findings": [{"reason": f.reason.value, "message": f.message, "hint": f.hint} for f in decision.findings],
        "evidence": [{"value": evidence.value, "source": evidence.source} for evidence in decision.evidence],
        "fix": decision.fix and {"settings": decision.fix.settings, "command": decision.fix.command},
    }


def summarise(rows: Iterable[Row]) -> dict[str, int]:
    counts = Counter(row.decision.verdict for row in rows)
    return {verdict.value: counts[verdict] for verdict in Verdict}


def as_report(rows: Sequence[Row]) -> Json:
    return {"items": list(map(as_item, rows)), "summary": summarise(rows)}


def exit_status(rows: Iterable[Row]) -> int:
    return int(not all(row.is_fine for row in rows))


def as_yaml(value: Any) -> str:
    try:
        text = yaml.dump(value, Dumper=getattr(yaml, "CSafeDumper", yaml.SafeDumper), sort_keys=False, width=1000)
    except UnicodeEncodeError:  # JSON can spell half a surrogate pair, which only the slower dumper escapes.
        text = yaml.safe_dump(value, sort_keys=False, width=1000)
    return text.rstrip()


def draft_hosts(nodes: Iterable[Node], now: float) -> str:
    hosts = []
    for node in nodes:
        names, ips = usable(address for _, address in node.addresses)
        host: Json = {"name": node.name, "addresses": [value for value in names + ips if value != node.name]}
        hosts.append(
            host | ({"providerID": node.provider_id} if node.provider_id else {}) | {"joinUntil": format_time(now)}
        )
    return (
        "# A draft for hostsFile. Each kubelet wrote its own addresses, so check every line before you trust it.\n"
        "# joinUntil keeps these names from bootstrapping again; remove it where a host is to be rebuilt.\n"
        + as_yaml(hosts)
    )
