"""`csr-approver token`. All that can fail comes before the Secret is made, so no token is left that nobody saw."""

from base64 import b64decode
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import click

from approver.clock import SYSTEM_CLOCK
from approver.commands.admit import planning
from approver.commands.admit.command import config_map_of, require_sources, write
from approver.commands.output import report
from approver.commands.output.terminal import emit, note
from approver.commands.reading import bypasses
from approver.commands.reading.inputs import Inputs
from approver.commands.reading.installs import Install, find_installs
from approver.commands.reading.survey import Survey
from approver.commands.token import joining
from approver.errors import ApproverError, InputError, SourceError, is_forbidden
from approver.kube import revoked, tokens
from approver.kube.fields import Json
from approver.kube.guard import read_installed
from approver.kube.resources import NODES
from approver.kube.tokens import new_token
from approver.model.names import is_localhost, is_node_name, matches, normalise
from approver.model.request import GROUP_TOKEN_GROUP, node_token_group
from approver.model.text import listing, show
from approver.policy.rules import hints
from approver.sections.groups import group_of
from approver.settings import loading
from approver.settings.schema import Settings
from approver.sources.cluster.nodes import read_node

_LONGEST = 366 * 86400


def main(
    node: str | None,
    group: str | None,
    addresses: tuple[str, ...],
    ttl: float,
    server: str | None,
    output: str,
    **shared: Any,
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
    printed = spelled(inputs, made, name, output, server)
    if name and is_revoked(inputs, settings, name):
        return 1
    if name and survey and not admit_first(inputs, survey, name, addresses):
        return 1
    # A survey has warned of the settings already.
    cautions = [*(() if survey else loading.warnings(settings)), *warnings(inputs, settings, name, output)]
    if output == "join" and is_for_control_plane(inputs, settings, name, group):
        cautions.append("This line joins a worker. A control-plane node also needs --control-plane --certificate-key.")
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


def spelled(inputs: Inputs, token: str, node: str | None, output: str, server: str | None) -> str:
    if output == "token":
        return token
    cluster, is_published = joining.cluster_for_nodes(inputs.session, inputs.client)
    cluster["server"] = server or cluster["server"]
    if not cluster["server"].startswith("https://"):
        raise InputError(f"The server {show(cluster['server'])} should start with https://. Give --server.")
    if not server and is_localhost(urlsplit(cluster["server"]).hostname or ""):
        doubt = f"On a node, {show(cluster['server'])} is the node itself. Give the API server's address with --server."
        if output == "kubeconfig" and not is_published:
            raise InputError(f"No token was created. {doubt}")
        note(f"Warning: {doubt}")
    if output == "kubeconfig":
        return report.as_yaml(tokens.bootstrap_kubeconfig(cluster, token))
    try:
        return tokens.join_command(cluster["server"], b64decode(cluster["certificate-authority-data"]), token, node)
    except ValueError:
        raise InputError(
            "-o join needs the cluster's CA, and neither cluster-info nor your kubeconfig has it."
        ) from None


def is_for_control_plane(inputs: Inputs, settings: Settings, node: str | None, group: str | None) -> bool:
    names = list(settings.policy.control_plane_nodes)
    with suppress(SourceError):  # Whoever makes tokens need not be allowed to read Nodes.
        names += [
            one.name for one in map(read_node, inputs.session.items(NODES, inputs.client)) if one.is_control_plane
        ]
    groups = (group_of(name, settings.node_groups) for name in names)
    return matches(node, names) if node else any(own and own.name == group for own in groups)


def owner_of_lasting_token(inputs: Inputs) -> list[Json]:
    """Without us, kube-controller-manager would let the token join under any name. So it must end when we do."""
    installs: list[Install] = []
    with suppress(SourceError):
        installs = [] if inputs.cluster else [inputs.install] if inputs.install else find_installs(inputs.session)
    if len(installs) != 1:
        note("Warning: This token never expires, and no install owns it. Delete its Secret before you uninstall.")
        return []
    note(
        "This token never expires. The install's ClusterRoleBinding owns it, so it ends when csr-approver is "
        "uninstalled, and also when that binding is deleted and made again, as by `kubectl replace --force`."
    )
    binding = installs[0].binding
    return [
        {key: binding[key] for key in ("apiVersion", "kind")}
        | {key: binding["metadata"][key] for key in ("name", "uid")}
    ]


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
    secret["metadata"]["ownerReferences"] = [] if ttl else owner_of_lasting_token(inputs)
    try:
        inputs.session.run(client.post(tokens.TOKEN_SECRETS.path(), secret))
    except SourceError as error:
        raise ApproverError(
            f"Cannot create the token's Secret in {tokens.TOKEN_SECRETS.namespace}: {error}."
        ) from error
