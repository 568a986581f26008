from typing import Any

import click

from approver.cli import options
from approver.errors import InputError

_LONGEST = 366 * 86400


@click.command()
@click.argument("node", required=False)
@options.cluster
@options.workload
@options.option("--group", metavar="NAME", help="Make it for this node group, in place of one node.")
@options.option("--address", "addresses", multiple=True, help="Also admit the node with this name or IP. Repeatable.")
@options.option(
    "--ttl",
    type=options.duration,
    default="1h",
    show_default=True,
    help="How long it works. For a group, 0 is forever.",
)
@options.output("token", "kubeconfig", "join")
def token(
    node: str | None, group: str | None, addresses: tuple[str, ...], ttl: float, output: str, **shared: Any
) -> int:
    """Create a bootstrap token for one node, or for a node group.

    Exits with 1, and creates none, if the node is revoked or an --address is refused.

    \b
    Examples:
      csr-approver token worker-7 --address 192.0.2.17 -o join
      csr-approver token --group workers --ttl 0 -o join
      csr-approver token worker-7 -o kubeconfig > bootstrap-kubelet.conf
    """
    from approver.commands.output.terminal import emit, note
    from approver.commands.reading.inputs import Inputs
    from approver.commands.token import joining, steps
    from approver.kube.tokens import new_token
    from approver.model.names import is_localhost, is_node_name, normalise
    from approver.model.text import show
    from approver.settings import loading

    if (node is None) == (group is None) or (group and addresses):
        raise click.UsageError("Name one node, or give --group. --address needs a node.")
    name = None if node is None else normalise(node)
    if name is not None and (not is_node_name(name) or is_localhost(name)):
        raise InputError(f"{show(node or '')} cannot be a node's name.")
    if not (1 <= ttl <= _LONGEST or (group and ttl == 0)):
        raise InputError("--ttl should be between 1s and 366d. Only a node group's token may never expire, with 0.")
    inputs, made = Inputs(**shared), new_token()
    survey = inputs.survey(requests=False) if addresses else None
    settings = survey.settings if survey else inputs.settings()
    bound_by, purpose = steps.binding(settings, name, group or "")
    printed = steps.spelled(inputs, made, name, output)
    if name and steps.is_revoked(inputs, settings, name):
        return 1
    if name and survey and not steps.admit_first(inputs, survey, name, addresses):
        return 1
    # A survey has warned of the settings already.
    warnings = [*(() if survey else loading.warnings(settings)), *steps.warnings(inputs, settings, name, output)]
    steps.create(inputs, made, bound_by, purpose, ttl)
    for warning in warnings:
        note(f"Warning: {warning}")
    emit(printed)
    if obstacle := inputs.session.run(joining.obstacle_to_token(inputs.client, made)):
        note(f"Warning: {obstacle}")
    return 0
