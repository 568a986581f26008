"""Where a new node finds the API server, and what would keep it from joining with a token."""

import asyncio
from base64 import b64decode
from collections.abc import Iterator
from contextlib import suppress

from approver.commands.reading.session import Session
from approver.errors import ApproverError, SourceError
from approver.kube.access import bearer_of, is_allowed
from approver.kube.client import Client
from approver.kube.fields import entries, text
from approver.kube.network import inline_or_file, server_url
from approver.kube.resources import CSRS
from approver.kube.tokens import KUBEADM_GROUP
from approver.sources.cluster.api_server import CLUSTER_INFO, KUBEADM_CONFIG, document_in

_LOOKS = 15
"""The API server learns of a new token through a watch, so it may not know it at the first."""


def server_and_ca(session: Session, client: Client) -> tuple[str, bytes]:
    """Return the address and CA for a join line. cluster-info comes first, as our kubeconfig may use a proxy."""
    with suppress(ApproverError, ValueError):
        published = session.run(client.find(CLUSTER_INFO.path(CLUSTER_INFO.name))) or {}
        for entry in entries(document_in(published, "kubeconfig"), "clusters"):
            server, ca = (text(entry, "cluster", key) for key in ("server", "certificate-authority-data"))
            if server.startswith("https://") and ca:
                return server, b64decode(ca)
    own = client.login.target
    return server_url(own), inline_or_file(own.cluster.certificate_authority_data, own.cluster.certificate_authority)


def obstacles_to_kubeadm(session: Session, client: Client) -> Iterator[str]:
    needed = (CLUSTER_INFO, KUBEADM_CONFIG)
    with suppress(SourceError):  # Whoever makes tokens need not be allowed to read these.
        if missing := [f"{r.namespace}/{r.name}" for r in needed if not session.run(client.find(r.path(r.name)))]:
            yield (
                "`kubeadm join` cannot work here, as on Talos and k0s: it needs the ConfigMap "
                f"{' and '.join(missing)}. Give the kubelet the file from -o kubeconfig instead."
            )


async def obstacle_to_token(client: Client, token: str) -> str:
    """Ask the API server whether a token that now exists could file a request, if we may ask."""
    may_file = {"resourceAttributes": {"group": CSRS.group, "resource": CSRS.plural, "verb": "create"}}
    with suppress(SourceError):
        for _ in range(_LOOKS):
            if user := await bearer_of(client, token):
                break
            await asyncio.sleep(0.2)
        else:
            return "This token cannot work: the API server refuses it. It needs --enable-bootstrap-token-auth."
        if not await is_allowed(client, user, may_file):
            return (
                "This token cannot work yet, as it may not file a request. Talos, for one, lets only its own group "
                "do that. To allow it: kubectl create clusterrolebinding csr-approver-tokens "
                f"--clusterrole=system:node-bootstrapper --group={KUBEADM_GROUP}"
            )
    return ""
