"""`csr-approver admit`: show what each node asks for, and write or remove its entry."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import click

from approver.commands.admit import config_map, planning
from approver.commands.admit.planning import Proposal
from approver.commands.output import report
from approver.commands.output.terminal import confirm, emit, note
from approver.commands.reading.inputs import Inputs
from approver.commands.reading.survey import Survey
from approver.errors import ApproverError, InputError, SourceError
from approver.kube import tokens
from approver.kube.access import who_am_i
from approver.kube.resources import Resource
from approver.model.inventory import Family, Role
from approver.model.names import normalise
from approver.model.text import listing, printable, show
from approver.model.times import format_time
from approver.sources import admitted
from approver.sources.admitted import StoredEntry
from approver.sources.static import StaticHost

_STILL_WORKS = "A certificate that it has goes on working and renewing. To end that, use `csr-approver revoke`."


def main(
    nodes: tuple[str, ...],
    every_node: bool,
    addresses: tuple[str, ...],
    join_for: float | None,
    same_as: str | None,
    reason: str | None,
    remove: bool,
    dry_run: bool,
    yes: bool,
    **shared: Any,
) -> int:
    if bool(nodes) == every_node or (remove and every_node) or ((addresses or same_as) and (remove or len(nodes) != 1)):
        raise click.UsageError(
            "Name nodes, or give --all. --remove needs names, and --address or --same-as exactly one."
        )
    inputs = Inputs(**shared)
    names = list(dict.fromkeys(normalise(name.removeprefix("node/")) for name in nodes))
    if inputs.install is None and inputs.has_only_fleet:
        raise InputError("Only a fleet is installed here. Say which of its clusters, with --cluster NAMESPACE/NAME.")
    survey = inputs.survey(requests=not remove)
    where = config_map_of(survey)
    if remove:
        return int(not remove_entries(inputs, where, names, dry_run=dry_run))
    require_sources(survey)
    names = names or planning.nodes_without_host(survey)
    others = planning.left_waiting(survey, names) if every_node else {}
    wishes = [replace(planning.wish_of(survey, name, addresses, join_for), same_as=same_as or "") for name in names]
    proposals = planning.propose(survey, wishes)
    if proposals or not others:
        emit("\n".join(describe(proposal, survey.now) for proposal in proposals) or "Every Node has a host.")
    if others:
        waiting = listing((f"{show(node)} ({reason})" for node, reason in sorted(others.items())), limit=20)
        emit(f"These wait, and --all takes only Nodes that have no host: {waiting}.")
        emit("See why with `csr-approver explain NODE`, and vouch for one with `csr-approver admit NODE`.")
    for blocked in (proposal for proposal in proposals if proposal.is_blocked_by_node):
        note(f"Warning: {planning.old_node_warning(blocked.node)}")
    planned = [proposal for proposal in proposals if proposal.plan]
    if planned and dry_run:
        emit(f"\n# Nothing was written. The entries would be:\n{entries_as_yaml(planned)}")
    elif planned:
        emit("\nA kubelet can ask for any address. Confirm only if these are really these nodes' addresses.")
        if not (yes or confirm(f"Admit {len(planned)} of them?")):
            raise ApproverError("Not confirmed, so nothing was written. In a script, give --yes.")
        emit(write(inputs, survey, planned, reason))
    return int(len(planned) < len(proposals))


def config_map_of(survey: Survey) -> Resource:
    if (where := survey.settings.admitted_in) is None:
        raise InputError("The settings name no hostsConfigMap. Install the chart, or give the daemon's with --config.")
    return where


def require_sources(survey: Survey) -> None:
    for name, source in survey.index.all_sources.items():
        needed_facts = (Family.NODES, Family.SERVICE, Family.API_SERVER, Family.REVOKED)
        matters = source.role is not Role.FACT or source.family in needed_facts
        if matters and survey.index.health(name).error:
            raise ApproverError(
                f"Cannot read {source.scope}, so a node might get another's address. Nothing was written."
            )


def describe(proposal: Proposal, now: float) -> str:
    lines = [f"  asks for {', '.join(map(show, proposal.asks)) or 'its name alone'} ({proposal.origin})"]
    if proposal.plan and proposal.plan.merged_with:
        lines.append(f"  is {proposal.plan.merged_with}")
    if proposal.obstacle:
        lines.append(f"  cannot join yet: {proposal.obstacle}")
    elif proposal.plan and proposal.join_until and proposal.join_until > now:
        lines.append(f"  may join until {format_time(proposal.join_until)}")
    if proposal.refusal:
        lines.append(f"  REFUSED: {proposal.refusal}")
    # Every address is shown: this is what the operator confirms.
    return "\n".join(printable(line, limit=len(line) * 10) for line in (show(proposal.node), *lines))


def entries_as_yaml(planned: list[Proposal]) -> str:
    return report.as_yaml([proposal.plan.entry.as_setting() for proposal in planned if proposal.plan])


@contextmanager
def _writing(where: Resource) -> Iterator[None]:
    try:
        yield
    except SourceError as error:
        raise ApproverError(f"Cannot write the ConfigMap {where.namespace}/{where.name}: {error}.") from error


def write(inputs: Inputs, survey: Survey, planned: list[Proposal], reason: str | None) -> str:
    """Return a sentence on what was written. With no `reason`, an entry keeps the one that it has."""
    where, entries = (
        config_map_of(survey),
        {proposal.node: proposal.plan.entry.as_setting() for proposal in planned if proposal.plan},
    )

    def edit(stored: list[StoredEntry]) -> list[StoredEntry]:
        planning.check_again(survey, stored, planned)
        reasons = {normalise(host.name): host.reason for host in stored if isinstance(host, StaticHost)}
        new = [
            StaticHost.model_validate(entry | record | {"reason": reasons.get(name) if reason is None else reason})
            for name, entry in entries.items()
        ]
        return sorted([old for old in stored if normalise(old.name) not in entries] + new, key=lambda host: host.name)

    with _writing(where):
        record = {"admittedBy": inputs.session.run(who_am_i(inputs.client)), "admittedAt": survey.now}
        inputs.session.run(config_map.edit_hosts(inputs.client, where, edit))
    return f"Admitted {len(planned)}, in the ConfigMap {where.namespace}/{where.name}."


def remove_entries(inputs: Inputs, where: Resource, names: list[str], *, dry_run: bool) -> bool:
    """Take out the nodes' entries and their own tokens, with which they could join again. Say whether all are gone."""
    is_complete = True
    try:
        own_tokens = inputs.session.run(tokens.bound_to(inputs.client, names))
    except SourceError as error:
        own_tokens, is_complete = {}, False
        note(f"Warning: You may not look for their tokens, so one from `csr-approver token` could still work: {error}.")

    def edit(stored: list[StoredEntry]) -> list[StoredEntry]:
        if unknown := set(names) - {normalise(host.name) for host in stored} - set(own_tokens.values()):
            raise InputError(f"There is no admitted host {listing(map(show, sorted(unknown)))}. Nothing was removed.")
        return [host for host in stored if normalise(host.name) not in names]

    with _writing(where):
        if dry_run:
            edit(
                [host for found in inputs.session.items(where, inputs.client) for host in admitted.read_entries(found)]
            )
        else:
            inputs.session.run(config_map.edit_hosts(inputs.client, where, edit))
    emit(f"{'Would remove' if dry_run else 'Removed'} {listing(map(show, names))}. {_STILL_WORKS}")
    for secret, node in own_tokens.items():
        what = f"the token {show(secret)} of {node}"
        try:
            if not dry_run:
                inputs.session.run(inputs.client.delete(tokens.TOKEN_SECRETS.path(secret)))
            emit(f"{'Would delete' if dry_run else 'Deleted'} {what}.")
        except SourceError as error:
            note(f"Warning: You may not delete {what}, so it can still join: {error}.")
            is_complete = False
    return is_complete
