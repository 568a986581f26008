"""Find the smallest lasting change that would get a waiting request approved, for an operator who trusts the host."""

import json
import shlex
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from approver.model import keys
from approver.model.decision import Decision, Finding, Fix, Reason
from approver.model.entries import STATIC, HostEntry
from approver.model.inventory import HAND_WRITTEN, HOST_ROLES, Family, Node, Record
from approver.model.names import is_ip, parse_network, within
from approver.model.request import Kind, Request
from approver.model.text import listing
from approver.policy.facts import Facts
from approver.policy.hosts.assembly import Host, Hosts
from approver.policy.hosts.owners import Owners
from approver.policy.rules.credentials import binding_of
from approver.sections.groups import group_of
from approver.sections.rules import FloatingNetwork, Rules
from approver.telling.advice.entries import (
    JOIN_SECONDS,
    NoEntryError,
    Plan,
    existing_entry,
    plan_entry,
    unjoined_lister,
)
from approver.telling.advice.groups import group_advice
from approver.telling.advice.shapes import is_shown_to_be_anothers, shape_fix
from approver.telling.forecast import is_given_up
from approver.telling.trial import Trial, would_approve

_FIXABLE = {Reason.NO_HOST, Reason.OUTSIDE_JOIN_WINDOW, Reason.ADDRESS_CONFLICT, Reason.UNKNOWN_ADDRESS}
_MOST_SANS = 100


class _Case(NamedTuple):
    trial: Trial
    request: Request
    name: str
    sans: list[str]
    """Those that need an owner."""

    def is_fixed_by(self, changed: Trial) -> bool:
        works = would_approve(changed.judge(self.request)) and not changed.harms(self.name, self.trial)
        return works and not changed.exposes_api_server(self.name, self.trial)


def may_have_a_fix(decision: Decision, request: Request) -> bool:
    reasons = {finding.reason for finding in decision.findings}
    is_fixable = decision.kind is not Kind.RENEWAL and reasons and reasons <= _FIXABLE
    return bool(is_fixable and request.node and request.content and len(request.content.sans) <= _MOST_SANS)


def with_fix(decision: Decision, request: Request, facts: Facts, settings: Rules, now: float) -> Decision:
    name, content = request.node, request.content
    if not (name and content and may_have_a_fix(decision, request)):
        return decision
    trial = Trial(facts, settings, now)
    if is_given_up(trial.inquiry, request):
        hint = (
            f"Nothing to do: Node {name} has other addresses now, so its kubelet no longer needs this request. But if "
            "it never had these, find out what asked for them with its certificate."
        )
        return with_hints(decision, lambda _: hint)
    if decision.reason is Reason.UNKNOWN_ADDRESS and any(
        _is_new(host, now) for host in Hosts(trial.inquiry).candidates(name)
    ):
        return decision
    case = _Case(trial, request, name, Owners(Hosts(trial.inquiry), name).needing_an_owner(content.sans))
    is_join = decision.kind is Kind.BOOTSTRAP
    if not (is_join or decision.hosts) and settings.turns_the_handshake_off:
        return _with_the_handshake_first(_with_a_change(decision, case, is_join=False), case)
    return _with_a_change(decision, case, is_join=is_join)


def _with_a_change(decision: Decision, case: _Case, *, is_join: bool) -> Decision:
    trial, request, name, sans = case
    by_handshake = trial.inquiry.verifies_by_handshake()
    if fix := _floating_fix(case) or (by_handshake and shape_fix(trial, request, sans)):
        return _advised(decision, fix, "", is_first=True)
    if not is_join and is_shown_to_be_anothers(trial, request, sans):
        return decision
    plan, has_no_host = _plan(case, is_join=is_join), any(f.reason is Reason.NO_HOST for f in decision.findings)
    # An entry would not help the next VM that shares a domain.
    if has_no_host and (fix := _domain_fix(case, plan)):
        return _advised(decision, fix, "", is_first=True)
    by_group = group_advice(trial, request, name, sans, is_join=is_join) if trial.settings.node_groups else ""
    if plan and (fix := _entry_fix(case, plan)):
        if by_group:
            warning = f" Such an entry must be removed before {name} is reinstalled, as with `admit --remove`."
            fix = replace(fix, first_choice=by_group, advice=f"{by_group} Or else: {fix.advice}{warning}")
        # Where handshakes are the evidence, an entry for each node is the last resort.
        return _advised(decision, fix, _if_it_moves(case, plan), is_first=not by_handshake)
    return with_hints(decision, lambda finding: f"{by_group} {finding.hint}") if by_group else decision


def _with_the_handshake_first(decision: Decision, case: _Case) -> Decision:
    """One host entry turns the handshake off for every other node, which few operators expect."""
    trial, turned_on = case.trial, case.trial.with_policy(verify_by_handshake=True)
    is_in_a_group = group_of(case.name, trial.settings.node_groups)
    if is_in_a_group or not would_approve(turned_on.with_kubelet_of(case.request).judge(case.request)):
        return decision
    condition = "These settings turn the proof by handshake off, as they name other evidence. To keep it on"
    advice = f"{condition}, set policy.verifyByHandshake: true."
    sources = (source for source in trial.inquiry.in_role(*HOST_ROLES) if source.family not in HAND_WRITTEN)
    if trial.settings.node_groups or any(trial.facts.table(source.name) for source in sources):
        # Here the operator chose something stronger, so the fix stays within that.
        fix = decision.fix
        longer = fix and replace(
            fix, first_choice=f"{advice} {fix.first_choice}".strip(), advice=f"{advice} {fix.advice}"
        )
        return replace(with_hints(decision, lambda finding: f"{advice} {finding.hint}"), fix=longer)
    fix = Fix({"policy": {"verifyByHandshake": True}}, "", condition, advice)
    return replace(with_hints(decision, lambda finding: f"{advice} {finding.hint}"), fix=fix)


def _is_new(host: Host, now: float) -> bool:
    """A new Machine's IPs are on their way, so a lasting entry would be the wrong cure."""
    return not host.ips and any(0 < now - (machine.started or 0) < JOIN_SECONDS for machine in host.machines)


def _plan(case: _Case, *, is_join: bool) -> Plan | None:
    inquiry, name = case.trial.inquiry, case.name
    old, node = existing_entry(inquiry, STATIC, name), inquiry.node(name)
    suspects: Sequence[Record]
    if is_join:
        join_until: float | None = max(inquiry.server_now, case.request.created) + JOIN_SECONDS
        suspects = [machine for machine in binding_of(inquiry, case.request).machines if not machine.is_in_pool]
    else:
        # The node has joined, so a new entry lets nobody in.
        join_until = old.join_until if old else node.created if node else 0
        suspects = unjoined_lister(inquiry, name, case.sans)
    wanted = HostEntry(name, tuple(case.sans), join_until=join_until)
    if old:
        addresses = tuple(dict.fromkeys((*old.names, *old.ips, *case.sans)))
        wanted = replace(wanted, addresses=addresses, provider_id=old.provider_id, same_as=old.refers_to)
    try:
        plan = plan_entry(case.trial, STATIC, wanted, case.request, suspects)
    except NoEntryError:
        return None
    return None if plan.outcome.harms(name, case.trial) else plan


def _admit_command(case: _Case, plan: Plan) -> str:
    flags = [word for san in case.sans if san != case.name for word in ("--address", san)]
    flags += ["--same-as", plan.same_as] if plan.same_as else []
    cluster = case.trial.settings.workload_cluster
    return shlex.join(["csr-approver", "admit", case.name, *flags, *(["--cluster", cluster] if cluster else [])])


def _entry_fix(case: _Case, plan: Plan) -> Fix | None:
    inquiry, command = case.trial.inquiry, _admit_command(case, plan)
    entry, condition = plan.entry.as_setting(), f"If you know that {case.name} is {plan.merged_with or 'yours'}"
    ways = [f"run `{command}`"] if inquiry.sources(Family.ADMITTED) else []
    # A fleet's settings hold no hosts, which would vouch in every cluster.
    if not (is_fleet := bool(inquiry.settings.workload_cluster)):
        is_listed = existing_entry(inquiry, STATIC, case.name)
        where = "replace its entry in the host list with" if is_listed else "add to `hosts` in the settings"
        ways.append(f"{where}: {json.dumps(entry)}")
    advice = f"{condition}, {', or '.join(ways)}."
    settings: dict[str, Any] = {} if is_fleet else {"hosts": [entry]}
    if inquiry.policy.verify_by_handshake is None and inquiry.verifies_by_handshake():
        advice += " With `hosts`, also set policy.verifyByHandshake: true, or the other nodes lose that proof."
        settings["policy"] = {"verifyByHandshake": True}
    return Fix(settings, command, condition, advice) if ways else None


def _policy_fix(condition: str, key: str, value: Any, command: str = "") -> Fix:
    advice = f"{condition}, add to policy.{key} in the settings: {json.dumps(value)}."
    return Fix({"policy": {key: [value]}}, command, condition, advice)


def _domain_fix(case: _Case, plan: Plan | None) -> Fix | None:
    """Offer the domain of a node whose first label is a host's name. In a fleet, it would apply to every cluster."""
    domain = case.name.partition(".")[2]
    if not domain or is_ip(case.name) or case.trial.settings.workload_cluster:
        return None
    # The requester chose the domain, so someone else must have it too.
    others = case.trial.facts.items(keys.domain(domain))
    is_shared = any(not isinstance(other, Node) or other.name != case.name for other in others)
    if not (is_shared and case.is_fixed_by(changed := case.trial.with_domain(domain))):
        return None
    hosts = changed.judge(case.request).hosts
    whose = f"{case.name} is {listing(hosts)}, and that " if hosts else ""
    condition = f"If you know that {whose}{domain} is your nodes' domain"
    return _policy_fix(condition, "domains", domain, _admit_command(case, plan) if plan and plan.merged_with else "")


def _floating_fix(case: _Case) -> Fix | None:
    """Offer to let an IP float for this node: one that floats for others, or a control-plane node's virtual IP."""
    entries, owners = case.trial.settings.policy.floating_networks, Owners(Hosts(case.trial.inquiry), case.name)
    floating = [san for san in case.sans if within(san, (entry.network for entry in entries))]
    if owners.is_control_plane(case.name) and not case.trial.settings.workload_cluster:
        floating = floating or [ip for ip in filter(is_ip, case.sans) if owners.is_virtual_ip(ip)]
    if len(floating) != 1:
        return None
    value = {"network": str(parse_network(floating[0])), "nodes": [case.name]}
    changed = case.trial.with_policy(floating_networks=(*entries, FloatingNetwork.model_validate(value)))
    condition = f"If you know that {floating[0]} moves to {case.name} too"
    return _policy_fix(condition, "floatingNetworks", value) if case.is_fixed_by(changed) else None


def _if_it_moves(case: _Case, plan: Plan) -> str:
    """Warn of pinning a virtual IP, where the entry adds an IP to a host that has its own."""
    own = {ip for host in Hosts(case.trial.inquiry).candidates(case.name) for ip in host.ips}
    added = [value for value in plan.entry.addresses if is_ip(value) and value not in own]
    if not (own and added) or case.trial.settings.workload_cluster:
        return ""
    return f" If {listing(added)} moves between nodes, put it in policy.floatingNetworks for those nodes instead."


def _advised(decision: Decision, fix: Fix, caution: str, *, is_first: bool) -> Decision:
    """Put the fix in each hint."""

    def hint(finding: Finding) -> str:
        if not is_first:
            return f"{finding.hint} {fix.advice}{caution}"
        # If a fix ends a conflict, the other owner was this node's own host. Leave out the hint to correct it.
        return fix.advice + caution + ("" if finding.reason is Reason.ADDRESS_CONFLICT else f" {finding.hint}")

    return replace(with_hints(decision, hint), fix=fix)


def with_hints(decision: Decision, hint: Callable[[Finding], str]) -> Decision:
    findings = tuple(replace(finding, hint=hint(finding)) for finding in decision.findings)
    return replace(decision, findings=findings, hint=findings[0].hint)
