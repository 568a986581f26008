"""Where a new node finds the API server, and what would keep it from joining with a token."""

import asyncio
from base64 import b64encode
from collections.abc import Iterator
from contextlib import suppress

from approver.commands.reading.session import Session
from approver.errors import ApproverError, SourceError
from approver.kube.access import bearer_of, is_allowed
from approver.kube.client import Client
from approver.kube.fields import Json, entries, text
from approver.kube.network import inline_or_file, server_url
from approver.kube.resources import CSRS
from approver.kube.tokens import KUBEADM_GROUP
from approver.sources.cluster.api_server import CLUSTER_INFO, KUBEADM_CONFIG, document_in

_LOOKS = 15
"""The API server learns of a new token through a watch, so it may not know it at the first."""


def cluster_for_nodes(session: Session, client: Client) -> tuple[Json, bool]:
    """Return how a node reaches the API server, as a kubeconfig's cluster, and whether the cluster itself says so.

    cluster-info comes first, as our own kubeconfig may lead through a proxy or a tunnel.
    """
    with suppress(ApproverError):
        published = session.run(client.find(CLUSTER_INFO.path(CLUSTER_INFO.name))) or {}
        for entry in entries(document_in(published, "kubeconfig"), "clusters"):
            cluster = {key: text(entry, "cluster", key) for key in ("server", "certificate-authority-data")}
            if cluster["server"].startswith("https://") and cluster["certificate-authority-data"]:
                return cluster, True
    own = client.login.target.cluster
    ca = b64encode(inline_or_file(own.certificate_authority_data, own.certificate_authority)).decode()
    cluster = {"server": server_url(client.login.target), "certificate-authority-data": ca}
    return cluster | {"tls-server-name": own.tls_server_name}, False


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
