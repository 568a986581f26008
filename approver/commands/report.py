"""Verdicts as data, for -o json, yaml and hosts."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import yaml

from approver.engine.judging import Judgement
from approver.kube.fields import Json
from approver.model.decision import Verdict
from approver.model.inventory import Node
from approver.model.names import usable
from approver.model.times import format_time


def as_item(judgement: Judgement) -> Json:
    request, decision = judgement
    return {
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
        "findings": [{"reason": f.reason.value, "message": f.message, "hint": f.hint} for f in decision.findings],
        "evidence": [{"value": evidence.value, "source": evidence.source} for evidence in decision.evidence],
        "fix": decision.fix and {"settings": decision.fix.settings, "command": decision.fix.command},
    }


def summarise(judgements: Iterable[Judgement]) -> dict[str, int]:
    counts = Counter(judgement.decision.verdict for judgement in judgements)
    return {verdict.value: counts[verdict] for verdict in Verdict}


def as_report(judgements: Sequence[Judgement]) -> Json:
    return {"items": [as_item(judgement) for judgement in judgements], "summary": summarise(judgements)}


def exit_status(judgements: Iterable[Judgement]) -> int:
    return int(any(judgement.decision.verdict in (Verdict.WAIT, Verdict.DENY) for judgement in judgements))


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
