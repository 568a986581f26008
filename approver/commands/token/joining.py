"""Where a new node finds the API server, and the CA that it is to trust."""

from base64 import b64decode
from contextlib import suppress

from approver.commands.reading.session import Session
from approver.errors import ApproverError
from approver.kube.client import Client
from approver.kube.fields import entries, text
from approver.kube.network import inline_or_file, server_url
from approver.sources.cluster.api_server import CLUSTER_INFO, document_in


def server_and_ca(session: Session, client: Client) -> tuple[str, bytes]:
    """Prefer cluster-info, which `kubeadm join` reads: the operator's own kubeconfig may go through a proxy."""
    with suppress(ApproverError, ValueError):
        published = session.run(client.find(CLUSTER_INFO.path(CLUSTER_INFO.name))) or {}
        for entry in entries(document_in(published, "kubeconfig"), "clusters"):
            server, ca = (text(entry, "cluster", key) for key in ("server", "certificate-authority-data"))
            if server.startswith("https://") and ca:
                return server, b64decode(ca)
    own = client.login.target
    return server_url(own), inline_or_file(own.cluster.certificate_authority_data, own.cluster.certificate_authority)
