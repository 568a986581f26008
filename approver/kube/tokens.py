"""Bootstrap tokens that are bound to one node."""

import secrets
from base64 import b64encode
from string import ascii_lowercase, digits

from approver.kube.fields import Json
from approver.kube.kubeconfig import Target
from approver.kube.network import inline_or_file, server_url
from approver.model.request import node_token_group
from approver.model.times import format_time

NAMESPACE = "kube-system"
# kubeadm gives this group the rights that `kubeadm join` needs.
_KUBEADM_GROUP = "system:bootstrappers:kubeadm:default-node-token"


def new_token() -> str:
    return ".".join("".join(secrets.choice(ascii_lowercase + digits) for _ in range(size)) for size in (6, 16))


def token_secret(token: str, node: str, expires: float) -> Json:
    identifier, _, secret = token.partition(".")
    return {
        "metadata": {"name": f"bootstrap-token-{identifier}"},
        "type": "bootstrap.kubernetes.io/token",
        "stringData": {
            "description": f"Made by csr-approver for the node {node}",
            "token-id": identifier,
            "token-secret": secret,
            "expiration": format_time(expires),
            "usage-bootstrap-authentication": "true",
            "usage-bootstrap-signing": "true",
            "auth-extra-groups": f"{_KUBEADM_GROUP},{node_token_group(node)}",
        },
    }


def bootstrap_kubeconfig(target: Target, token: str) -> Json:
    """Reach the server as we do, with the token in place of our own credentials."""
    ca = inline_or_file(target.cluster.certificate_authority_data, target.cluster.certificate_authority)
    cluster = {
        "server": server_url(target),
        "certificate-authority-data": b64encode(ca).decode(),
        "tls-server-name": target.cluster.tls_server_name,
    }
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "cluster", "cluster": {key: value for key, value in cluster.items() if value}}],
        "users": [{"name": "bootstrap", "user": {"token": token}}],
        "contexts": [{"name": "bootstrap", "context": {"cluster": "cluster", "user": "bootstrap"}}],
        "current-context": "bootstrap",
    }
