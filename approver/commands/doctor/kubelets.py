"""Which kubelets never ask for a serving certificate? They make their own, which no approver can change."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress

from approver.commands.doctor.check import Check, Status
from approver.commands.reading.session import Session
from approver.commands.reading.survey import Survey
from approver.errors import SourceError
from approver.kube.client import Client
from approver.kube.fields import dig
from approver.kube.resources import NODES
from approver.model.inventory import Node
from approver.model.request import NODE_PREFIX, SERVING_SIGNER
from approver.policy.review.live_certificates import is_named_for
from approver.policy.rules.handshakes import kubelet_address
from approver.sources.probes.handshake import presented_name

_AT_ONCE = 32
_TIMEOUT = 5
_REMEDY = """\
kubeadm: add `serverTLSBootstrap: true` to /var/lib/kubelet/config.yaml and restart the kubelet.
         For later nodes, add it to the ConfigMap kube-system/kubelet-config too.
Talos:   machine: {kubelet: {extraConfig: {serverTLSBootstrap: true}}}"""


def check_kubelets(survey: Survey, session: Session, client: Client) -> Iterator[Check]:
    # Requests are cleaned up an hour after they are signed, so having none proves nothing.
    asking = {request.username for request in survey.requests.values() if request.signer == SERVING_SIGNER}
    quiet = sorted(
        (node for node in survey.index.nodes() if NODE_PREFIX + node.name not in asking), key=lambda n: n.name
    )
    answers = dict(zip((node.name for node in quiet), session.run(_ask_all(client, quiet)), strict=True))
    if never := [name for name, asks in answers.items() if asks is False]:
        yield Check(Status.WARN, f"These kubelets do not ask for a serving certificate: {', '.join(never)}", _REMEDY)
    if unknown := [name for name, asks in answers.items() if asks is None]:
        message = f"These kubelets have no serving request, and could not be asked why: {', '.join(unknown)}"
        yield Check(Status.WARN, message, "" if never else _REMEDY)
    if not (never or unknown):
        yield Check(Status.OK, "Every kubelet asks for its serving certificate, or has been given one")


async def _ask_all(client: Client, nodes: list[Node]) -> list[bool | None]:
    slots = asyncio.Semaphore(_AT_ONCE)

    async def asks(node: Node) -> bool | None:
        async with slots:
            address = kubelet_address(node)
            with suppress(SourceError):
                if not isinstance(address, str):
                    presented = await presented_name(*address)
                    return presented.startswith(NODE_PREFIX) or is_named_for(node, presented)
            with suppress(SourceError):
                config = await client.get(f"{NODES.path(node.name)}/proxy/configz", timeout=_TIMEOUT)
                return dig(config, "kubeletconfig", "serverTLSBootstrap") is True
            return None

    return await asyncio.gather(*map(asks, nodes))
