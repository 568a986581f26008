from dataclasses import replace
from typing import Any

import click

from approver.cli import options
from approver.errors import ApproverError, InputError, SourceError


@click.command()
@click.argument("node")
@options.cluster
@options.workload
@options.option("--ttl", type=options.duration, default="1h", show_default=True, help="How long the token works.")
@options.output("token", "kubeconfig")
def token(node: str, ttl: float, output: str, **shared: Any) -> None:
    """Create a bootstrap token that only this node can join with.

    \b
    Examples:
      kubeadm join api.example.com:6443 --token "$(csr-approver token worker-7)" ...
      csr-approver token worker-7 -o kubeconfig > bootstrap-kubelet.conf
    """
    from approver.cli.inputs import Inputs
    from approver.cli.terminal import emit, note
    from approver.clock import SYSTEM_CLOCK
    from approver.commands import bypasses, report
    from approver.kube import tokens
    from approver.kube.resources import SECRETS
    from approver.model.names import is_localhost, is_node_name, normalise
    from approver.model.text import show
    from approver.settings import loading

    name = normalise(node)
    if not is_node_name(name) or is_localhost(name):
        raise InputError(f"{show(node)} cannot be a node's name.")
    if not 1 <= ttl <= 366 * 86400:
        raise InputError("--ttl should be between 1s and 366d: a token that never expires is a standing key.")
    inputs = Inputs(**shared)
    settings, session, client = inputs.settings(), inputs.session, inputs.client
    try:
        ways = bypasses.find(session, client, settings)
        warning = "" if ways.is_closed else f"{ways.sentence}, so this token works for any name. Turn the guard on."
    except SourceError as error:
        warning = f"Cannot tell whether another approver would let this token join under any name: {error}."
    made = tokens.new_token()
    secret = tokens.token_secret(made, name, SYSTEM_CLOCK.now() + client.skew + ttl)
    try:
        session.run(client.post(replace(SECRETS, namespace=tokens.NAMESPACE).path(), secret))
    except SourceError as error:
        raise ApproverError(f"Cannot create the token's Secret in {tokens.NAMESPACE}: {error}.") from error
    for text in filter(None, [*loading.warnings(settings), warning]):
        note(f"Warning: {text}")
    emit(made if output == "token" else report.as_yaml(tokens.bootstrap_kubeconfig(client.login.target, made)))
