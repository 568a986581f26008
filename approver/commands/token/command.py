"""`csr-approver token`. All that can fail comes before the Secret is made, so no token is left that nobody saw."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import click

from approver.clock import SYSTEM_CLOCK
from approver.commands.admit import planning
from approver.commands.admit.command import config_map_of, require_sources, write
from approver.commands.output import report
from approver.commands.output.terminal import emit, note
from approver.commands.reading import bypasses
from approver.commands.reading.inputs import Inputs
from approver.commands.reading.survey import Survey
from approver.commands.token import joining
from approver.errors import ApproverError, InputError, SourceError, is_forbidden
from approver.kube import revoked, tokens
from approver.kube.guard import read_installed
from approver.kube.resources import NODES
from approver.kube.tokens import new_token
from approver.model.names import is_localhost, is_node_name, normalise
from approver.model.request import GROUP_TOKEN_GROUP, node_token_group
from approver.model.text import listing, show
from approver.policy.advice import hints
from approver.settings import loading
from approver.settings.schema import Settings

_LONGEST = 366 * 86400


def main(
    node: str | None, group: str | None, addresses: tuple[str, ...], ttl: float, output: str, **shared: Any
) -> int:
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
    bound_by, purpose = binding(settings, name, group or "")
    printed = spelled(inputs, made, name, output)
    if name and is_revoked(inputs, settings, name):
        return 1
    if name and survey and not admit_first(inputs, survey, name, addresses):
        return 1
    # A survey has warned of the settings already.
    cautions = [*(() if survey else loading.warnings(settings)), *warnings(inputs, settings, name, output)]
    create(inputs, made, bound_by, purpose, ttl)
    for warning in cautions:
        note(f"Warning: {warning}")
    emit(printed)
    if obstacle := inputs.session.run(joining.obstacle_to_token(inputs.client, made)):
        note(f"Warning: {obstacle}")
    return 0


def binding(settings: Settings, node: str | None, group_name: str) -> tuple[str, str]:
    """Return the group that binds the token, and whom it is for in words."""
    if node:
        return node_token_group(node), f"the node {node}"
    groups = {group.name: group for group in settings.node_groups}
    if group_name not in groups:
        raise InputError(f"The settings have no node group {show(group_name)}. They have: {listing(groups)}.")
    if groups[group_name].join == "never":
        raise InputError(f"The node group {group_name} admits nobody. Give it `join: token` and maxNodes first.")
    return GROUP_TOKEN_GROUP + group_name, f"the node group {group_name}"


def spelled(inputs: Inputs, token: str, node: str | None, output: str) -> str:
    if output == "kubeconfig":
        return report.as_yaml(tokens.bootstrap_kubeconfig(inputs.client.login.target, token))
    if output == "token":
        return token
    try:
        return tokens.join_command(*joining.server_and_ca(inputs.session, inputs.client), token, node)
    except ValueError:
        raise InputError(
            "-o join needs the cluster's CA, and neither cluster-info nor your kubeconfig has it."
        ) from None


def is_revoked(inputs: Inputs, settings: Settings, node: str) -> bool:
    """Say whether the node is revoked, and print why. A caller who may not read the list gets False."""
    try:
        revocation = inputs.session.run(revoked.fetch(inputs.client)).get(node)
    except SourceError as error:
        if is_forbidden(str(error)):
            return False
        raise ApproverError(f"Cannot tell whether {node} is revoked, so no token was created: {error}.") from error
    if revocation:
        story, step = hints.revoked(revocation, settings.workload_cluster)
        note(f"No token was created. {story}. {step}")
    return revocation is not None


def admit_first(inputs: Inputs, survey: Survey, node: str, addresses: tuple[str, ...]) -> bool:
    """Say whether the node was admitted. The entry opens no join window, so only the node's own token gets it in."""
    config_map_of(survey)
    require_sources(survey)
    (proposal,) = planning.propose(survey, [planning.wish_of(survey, node, addresses, join_for=0)])
    if proposal.refusal:
        note(f"{node} was refused, and no token was created: {proposal.refusal}.")
        return False
    note(write(inputs, survey, [proposal], None))
    return True


def warnings(inputs: Inputs, settings: Settings, node: str | None, output: str) -> Iterator[str]:
    if output == "join":
        yield from joining.obstacles_to_kubeadm(inputs.session, inputs.client)
    try:
        guards = inputs.session.run(read_installed(inputs.client))
        if not (ways := bypasses.find(guards, partial(inputs.session.items, client=inputs.client), settings)).is_closed:
            yield f"{ways.sentence}, so this token works for any name. Turn on the head start or the guard."
    except SourceError as error:
        yield f"Cannot tell whether another approver would let this token join under any name: {error}."
    with suppress(SourceError):  # Whoever makes tokens need not be allowed to read Nodes.
        if node and inputs.session.run(inputs.client.find(NODES.path(node))):
            yield planning.old_node_warning(node)


def create(inputs: Inputs, token: str, bound_by: str, purpose: str, ttl: float) -> None:
    client = inputs.client
    secret = tokens.token_secret(token, bound_by, purpose, SYSTEM_CLOCK.now() + client.skew + ttl if ttl else None)
    try:
        inputs.session.run(client.post(tokens.TOKEN_SECRETS.path(), secret))
    except SourceError as error:
        raise ApproverError(
            f"Cannot create the token's Secret in {tokens.TOKEN_SECRETS.namespace}: {error}."
        ) from error
