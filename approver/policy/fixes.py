"""The narrowest change that would end a wait, should the operator know the host to be theirs."""

import json
import shlex
from dataclasses import replace

from approver.model.decision import Finding, Fix, Reason
from approver.model.entries import STATIC, HostEntry
from approver.model.inventory import Family
from approver.model.request import Kind, Request
from approver.policy.entries import JOIN_SECONDS, NoEntryError, existing_entry, plan_entry
from approver.policy.inquiry import Inquiry
from approver.policy.serving import owned_sans

_FIXABLE = {Reason.NO_HOST, Reason.OUTSIDE_JOIN_WINDOW, Reason.ADDRESS_CONFLICT, Reason.UNKNOWN_ADDRESS}
_MOST_SANS = 100


def find_fix(asked: Inquiry, request: Request, kind: Kind) -> Fix | None:
    reasons, name, content = {finding.reason for finding in asked.findings}, request.node, request.content
    if (
        kind is Kind.RENEWAL
        or not (name and content and reasons and reasons <= _FIXABLE)
        or len(content.sans) > _MOST_SANS
    ):
        return None
    # An inquiry of its own, as what a fix consults should wake no request.
    inquiry = Inquiry(asked.facts, asked.settings, asked.now, waive_age=True)
    sans, old = owned_sans(inquiry, content, name), existing_entry(inquiry, STATIC, name)
    node = inquiry.node(name)
    if kind is Kind.BOOTSTRAP:
        join_until: float | None = max(inquiry.server_now, request.created) + JOIN_SECONDS
    else:
        # The node has joined, so a new entry lets nobody in.
        join_until = old.join_until if old else node.created if node else 0
    addresses = tuple(dict.fromkeys((*old.names, *old.ips, *sans) if old else sans))
    try:
        plan = plan_entry(inquiry, STATIC, HostEntry(name, addresses, old.provider_id if old else "", join_until))
    except NoEntryError:
        return None
    flags = [word for san in sans if san != name for word in ("--address", san)]
    cluster = inquiry.settings.workload_cluster
    command = shlex.join(["csr-approver", "admit", name, *flags, *(["--cluster", cluster] if cluster else [])])
    entry, condition = plan.entry.as_setting(), f"If you know that {name} is {plan.joins or 'yours'}"
    ways = [f"run `{command}`"] if inquiry.sources(Family.ADMITTED) else []
    # A fleet's settings hold no hosts, which would vouch in every cluster.
    if not cluster:
        where = "replace its entry in the host list with" if old else "add to `hosts` in the settings"
        ways.append(f"{where}: {json.dumps(entry)}")
    advice = f"{condition}, {', or '.join(ways)}."
    return Fix({} if cluster else {"hosts": [entry]}, command, condition, advice) if ways else None


def advised(finding: Finding, fix: Fix) -> Finding:
    """Put the fix first. A conflict that a fix can end is with the node's own host, so no record is at fault."""
    rest = "" if finding.reason is Reason.ADDRESS_CONFLICT else f" {finding.hint}"
    return replace(finding, hint=fix.advice + rest)
