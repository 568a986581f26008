"""Bootstrap tokens that are bound to one node, or to a node group."""

import secrets
import shlex
from base64 import b64decode
from collections.abc import Iterable
from dataclasses import replace
from hashlib import sha256
from string import ascii_lowercase, digits
from urllib.parse import urlsplit

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from approver.kube.client import Client
from approver.kube.fields import Json, entries, text
from approver.kube.resources import SECRETS
from approver.model.request import NODE_TOKEN_GROUP, node_token_group
from approver.model.times import format_time

TOKEN_SECRETS = replace(SECRETS, namespace="kube-system")
_TYPE = "bootstrap.kubernetes.io/token"
# kubeadm gives this group the rights that `kubeadm join` needs.
KUBEADM_GROUP = "system:bootstrappers:kubeadm:default-node-token"


def new_token() -> str:
    return ".".join("".join(secrets.choice(ascii_lowercase + digits) for _ in range(size)) for size in (6, 16))


def token_secret(token: str, group: str, purpose: str, expires: float | None) -> Json:
    """`group` is the one that binds the token."""
    identifier, _, secret = token.partition(".")
    fields = {
        "description": f"Made by csr-approver for {purpose}",
        "token-id": identifier,
        "token-secret": secret,
        "usage-bootstrap-authentication": "true",
        "usage-bootstrap-signing": "true",
        "auth-extra-groups": f"{KUBEADM_GROUP},{group}",
    }
    return {
        "metadata": {"name": f"bootstrap-token-{identifier}"},
        "type": _TYPE,
        "stringData": fields | ({"expiration": format_time(expires)} if expires else {}),
    }


async def _stored(client: Client) -> dict[str, dict[str, str]]:
    """Return the groups and the expiration of each token, by the name of its Secret. Raises SourceError."""
    found = entries(await client.get(TOKEN_SECRETS.path(), {"fieldSelector": f"type={_TYPE}"}), "items")
    fields = ("auth-extra-groups", "expiration")
    return {
        text(secret, "metadata", "name"): {
            key: b64decode(text(secret, "data", key)).decode(errors="replace") for key in fields
        }
        for secret in found
    }


async def bound_to(client: Client, nodes: Iterable[str]) -> dict[str, str]:
    """Map the name of each Secret whose token is for one of these nodes to that node. Raises SourceError."""
    by_group = {node_token_group(node): node for node in nodes}
    return {
        name: by_group[group.strip()]
        for name, token in (await _stored(client)).items()
        for group in token["auth-extra-groups"].split(",")
        if group.strip() in by_group
    }


async def lasting(client: Client, beyond: float) -> list[str]:
    """Name the Secrets of the tokens that are for no single node and still work at that time. Raises SourceError."""
    shared = {
        name: t["expiration"]
        for name, t in (await _stored(client)).items()
        if NODE_TOKEN_GROUP not in t["auth-extra-groups"]
    }
    return sorted(name for name, ends in shared.items() if not ends or ends > format_time(beyond))


async def groups_that_can_sign_in(client: Client, now: float) -> set[str]:
    """Return the groups of all tokens that have not expired. Raises SourceError."""
    working = (t for t in (await _stored(client)).values() if not t["expiration"] or t["expiration"] > format_time(now))
    return {group.strip() for token in working for group in token["auth-extra-groups"].split(",")}


def join_command(server: str, ca: bytes, token: str, node: str | None) -> str:
    """Raises ValueError if `ca` holds no certificate."""
    url = urlsplit(server)
    words = ["kubeadm", "join", url.netloc if url.port else f"{url.netloc.rstrip(':')}:443", "--token", token]
    for certificate in x509.load_pem_x509_certificates(ca):
        key = certificate.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
        words += ["--discovery-token-ca-cert-hash", f"sha256:{sha256(key).hexdigest()}"]
    return shlex.join(words + (["--node-name", node] if node else []))


def bootstrap_kubeconfig(cluster: Json, token: str) -> Json:
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "cluster", "cluster": {key: value for key, value in cluster.items() if value}}],
        "users": [{"name": "bootstrap", "user": {"token": token}}],
        "contexts": [{"name": "bootstrap", "context": {"cluster": "cluster", "user": "bootstrap"}}],
        "current-context": "bootstrap",
    }
