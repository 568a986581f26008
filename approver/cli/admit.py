import sys
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from approver.cli import options
from approver.errors import ApproverError, InputError, SourceError

if TYPE_CHECKING:
    from approver.cli.inputs import Inputs
    from approver.commands.admitting import Proposal
    from approver.commands.survey import Survey
    from approver.kube.resources import Resource
    from approver.sources.admitted import StoredEntry


@click.command()
@click.argument("nodes", nargs=-1)
@options.cluster
@options.workload
@options.option("--all", "every_node", is_flag=True, help="Take every Node that has no host.")
@options.option("--address", "addresses", multiple=True, help="Give the node this name or IP instead. Repeatable.")
@options.option(
    "--join-for", type=options.duration, help="Let it join for this long. By default 30m if it has no Node."
)
@options.option("--same-as", metavar="RECORD", help="It is this record's computer, as `hosts` names the record.")
@options.option("--reason", help="Why you trust it. It is stored with the entry.")
@options.option("--remove", is_flag=True, help="Take the nodes' entries out.")
@options.option("--dry-run", is_flag=True, help="Print the entries, and write nothing.")
@options.option("-y", "--yes", is_flag=True, help="Do not ask for confirmation.")
def admit(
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
    """Vouch for nodes yourself, so that they get their certificates.

    What a node says of itself is no evidence: your confirmation is. Exits with 1 if a node was refused.

    \b
    Examples:
      csr-approver admit --all --reason "checked against the rack list"
      csr-approver admit worker-7 --address 192.0.2.17
      csr-approver admit --remove worker-7
    """
    from approver.cli.inputs import Inputs
    from approver.cli.terminal import emit
    from approver.commands import admitting

    if bool(nodes) == every_node or (remove and every_node) or ((addresses or same_as) and (remove or len(nodes) != 1)):
        raise click.UsageError(
            "Name nodes, or give --all. --remove needs names, and --address or --same-as exactly one."
        )
    inputs = Inputs(**shared)
    names = list(dict.fromkeys(options.glob(name.removeprefix("node/")) for name in nodes))
    survey = inputs.survey(requests=not remove)
    if (where := survey.settings.admitted_in) is None:
        raise InputError("The settings name no hostsConfigMap. Install the chart, or give the daemon's with --config.")
    if remove:
        return _remove(inputs, where, names, dry_run=dry_run)
    _require_sources(survey)
    wishes = [
        replace(admitting.wish_of(survey, name, addresses, join_for), same_as=same_as or "")
        for name in names or admitting.nodes_without_host(survey)
    ]
    proposals = admitting.propose(survey, wishes)
    emit("\n".join(_describe(proposal, survey.now) for proposal in proposals) or "Every Node has a host.")
    if planned := [proposal for proposal in proposals if proposal.plan]:
        _write(inputs, survey, where, planned, reason, dry_run=dry_run, confirmed=yes)
    return int(len(planned) < len(proposals))


def _require_sources(survey: "Survey") -> None:
    from approver.model.inventory import Family, Role

    for name, source in survey.index.all_sources.items():
        matters = source.role is not Role.FACT or source.family in (Family.NODES, Family.SERVICE)
        if matters and survey.index.health(name).error:
            raise ApproverError(
                f"Without {source.scope}, a node could be given another's address. Nothing was written."
            )


def _describe(proposal: "Proposal", now: float) -> str:
    from approver.model.text import printable, show
    from approver.model.times import format_time

    lines = [f"  asks for {', '.join(map(show, proposal.asks)) or 'its name alone'}, on the word of {proposal.origin}"]
    if proposal.plan and proposal.plan.joins:
        lines.append(f"  is {proposal.plan.joins}")
    if proposal.plan and proposal.join_until and proposal.join_until > now:
        lines.append(f"  may join until {format_time(proposal.join_until)}")
    if proposal.refusal:
        lines.append(f"  REFUSED: {proposal.refusal}")
    # Every address is shown: this is what the operator confirms.
    return "\n".join(printable(line, limit=len(line) * 10) for line in (show(proposal.node), *lines))


def _write(
    inputs: "Inputs",
    survey: "Survey",
    where: "Resource",
    planned: list["Proposal"],
    reason: str | None,
    *,
    dry_run: bool,
    confirmed: bool,
) -> None:
    from approver.cli.terminal import emit
    from approver.commands import admitting, report
    from approver.model.names import normalise
    from approver.sources.static import StaticHost

    entries = [proposal.plan.entry.as_setting() for proposal in planned if proposal.plan]
    if dry_run:
        emit(f"\n# Nothing was written. The entries would be:\n{report.as_yaml(entries)}")
        return
    emit("\nA kubelet chooses what it asks for. Confirm only what you know to be right.")
    if not (confirmed or _confirm(f"Admit {len(planned)} of them?")):
        raise ApproverError("Not confirmed, so nothing was written. In a script, give --yes.")
    names = {proposal.node for proposal in planned}

    def edit(stored: list["StoredEntry"]) -> list["StoredEntry"]:
        admitting.check_again(survey, stored, planned)
        new = [StaticHost.model_validate(entry | record) for entry in entries]
        return sorted([host for host in stored if normalise(host.name) not in names] + new, key=lambda host: host.name)

    try:
        who = inputs.session.run(admitting.who_am_i(inputs.client))
        record = {"admittedBy": who, "admittedAt": survey.now, "reason": reason}
        inputs.session.run(admitting.edit_hosts(inputs.client, where, edit))
    except SourceError as error:
        raise ApproverError(f"Cannot write the ConfigMap {where.namespace}/{where.name}: {error}.") from error
    emit(f"Admitted {len(planned)}, in the ConfigMap {where.namespace}/{where.name}.")


def _confirm(question: str) -> bool:
    try:
        return click.confirm(question, err=True)
    except click.Abort:
        if sys.stdin.isatty():
            raise
        return False


def _remove(inputs: "Inputs", where: "Resource", names: list[str], *, dry_run: bool) -> int:
    from approver.cli.terminal import emit
    from approver.commands import admitting
    from approver.model.names import normalise
    from approver.model.text import listing, show
    from approver.sources import admitted

    def edit(stored: list["StoredEntry"]) -> list["StoredEntry"]:
        if unknown := set(names) - {normalise(host.name) for host in stored}:
            raise InputError(f"There is no admitted host {listing(map(show, sorted(unknown)))}. Nothing was removed.")
        return [host for host in stored if normalise(host.name) not in names]

    try:
        if dry_run:
            edit(
                [host for found in inputs.session.items(where, inputs.client) for host in admitted.read_entries(found)]
            )
        else:
            inputs.session.run(admitting.edit_hosts(inputs.client, where, edit))
    except SourceError as error:
        raise ApproverError(f"Cannot write the ConfigMap {where.namespace}/{where.name}: {error}.") from error
    emit(f"{'Would remove' if dry_run else 'Removed'} {listing(map(show, names))}. Issued certificates stay valid.")
    return 0
