from dataclasses import replace
from typing import Any

import click

from approver.cli import options
from approver.errors import ApproverError, InputError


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
@options.option("--remove", is_flag=True, help="Take the nodes' entries out, and delete their own tokens.")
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
    from approver.commands.admit import dialogue, planning
    from approver.commands.output.terminal import confirm, emit, note
    from approver.commands.reading.inputs import Inputs
    from approver.model.text import listing, show

    if bool(nodes) == every_node or (remove and every_node) or ((addresses or same_as) and (remove or len(nodes) != 1)):
        raise click.UsageError(
            "Name nodes, or give --all. --remove needs names, and --address or --same-as exactly one."
        )
    inputs = Inputs(**shared)
    names = list(dict.fromkeys(options.glob(name.removeprefix("node/")) for name in nodes))
    if inputs.install is None and inputs.has_only_fleet:
        raise InputError("Only a fleet is installed here. Say which of its clusters, with --cluster NAMESPACE/NAME.")
    survey = inputs.survey(requests=not remove)
    where = dialogue.config_map_of(survey)
    if remove:
        dialogue.remove(inputs, where, names, dry_run=dry_run)
        return 0
    dialogue.require_sources(survey)
    names = names or planning.nodes_without_host(survey)
    others = planning.left_waiting(survey, names) if every_node else {}
    wishes = [replace(planning.wish_of(survey, name, addresses, join_for), same_as=same_as or "") for name in names]
    proposals = planning.propose(survey, wishes)
    if proposals or not others:
        emit("\n".join(dialogue.describe(proposal, survey.now) for proposal in proposals) or "Every Node has a host.")
    if others:
        waiting = listing((f"{show(node)} ({reason})" for node, reason in sorted(others.items())), limit=20)
        emit(f"These wait, and --all takes only Nodes that have no host: {waiting}.")
        emit("See why with `csr-approver explain NODE`, and vouch for one with `csr-approver admit NODE`.")
    for blocked in (proposal for proposal in proposals if proposal.is_blocked_by_node):
        note(f"Warning: {planning.old_node_warning(blocked.node)}")
    planned = [proposal for proposal in proposals if proposal.plan]
    if planned and dry_run:
        emit(f"\n# Nothing was written. The entries would be:\n{dialogue.entries_as_yaml(planned)}")
    elif planned:
        emit("\nA kubelet can ask for any address. Confirm only if these are really these nodes' addresses.")
        if not (yes or confirm(f"Admit {len(planned)} of them?")):
            raise ApproverError("Not confirmed, so nothing was written. In a script, give --yes.")
        emit(dialogue.write(inputs, survey, planned, reason))
    return int(len(planned) < len(proposals))
