"""Advice on node groups: which one a node is in or near, and the keys that hold it back."""

from difflib import SequenceMatcher
from typing import Any

from approver.model.entries import ADMITTED
from approver.model.names import is_ip, parse_network, within
from approver.model.request import Request
from approver.model.times import format_time
from approver.policy.rules.kubelet import why_no_hosts
from approver.sections.groups import NodeGroup, group_of
from approver.telling.advice.entries import existing_entry
from approver.telling.trial import Trial, would_approve

_ANY_NUMBER = 10**6


def group_advice(trial: Trial, request: Request, name: str, sans: list[str], *, is_join: bool) -> str:
    """Return a sentence, but only if following it would get the request approved.

    It names no glob or network to add: the requester chose those values, and the operator must.
    """
    groups, ips = trial.settings.node_groups, list(filter(is_ip, [*sans, name] if is_join else sans))
    if any(map(why_no_hosts, ips)):
        return ""
    own = group_of(name, groups)
    group = own or max(groups, key=lambda group: _nearness(group, name, ips))
    changes: dict[str, Any] = {}
    steps, lead = [], f"If {name} is yours"
    if is_join and (entry := existing_entry(trial.inquiry, ADMITTED, name)) and entry.join_until:
        where = f" --cluster {cluster}" if (cluster := trial.settings.workload_cluster) else ""
        lead = f"{name} was admitted until {format_time(entry.join_until)}. To let its group admit it"
        trial = trial.with_record(ADMITTED, None, in_place_of=entry)
        steps.append(f"run `csr-approver admit --remove {name}{where}`")
    if not own:
        changes["nodes"] = (*group.nodes, name)
        steps.append(f"widen `nodes` of {group.label} ({', '.join(group.nodes[:3])}) to match it")
    if outside := [ip for ip in ips if not within(ip, group.networks)]:
        changes["networks"] = (*group.networks, *map(parse_network, outside))
        steps.append(f"add the network of {outside[0]} to `networks` of {group.label}")
    if not is_join and len(ips) > group.max_addresses:
        changes["max_addresses"] = len(ips)
        steps.append(f"raise `maxAddresses` of {group.label} to {len(ips)}")
    if is_join and group.join == "never":
        token = f"join with a token from `csr-approver token --group {group.name}`"
        steps.append(f"give {group.label} `join: token` and a `maxNodes`, and {token}")
    # A join's token and the group's room have hints of their own, so the trial takes both for granted.
    changes |= {"join": "any", "max_nodes": _ANY_NUMBER}
    widened = tuple(other.model_copy(update=changes) if other is group else other for other in groups)
    trial = trial if is_join else trial.with_node(name, ips)
    works = steps and would_approve(trial.with_settings(node_groups=widened).judge(request))
    return f"{lead}, {', and '.join(steps)}." if works else ""


def _nearness(group: NodeGroup, name: str, ips: list[str]) -> tuple[int, float]:
    likeness = max(SequenceMatcher(None, glob[:64], name[:64]).quick_ratio() for glob in group.nodes[:10])
    return sum(within(ip, group.networks) for ip in ips), likeness
