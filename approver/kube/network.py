"""Reach and verify an API server as Go's client does: which proxy, and which TLS context."""

import os
import re
import ssl
import tempfile
from base64 import b64decode
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

from approver.errors import InputError
from approver.kube.handshakes import BoundedContext
from approver.kube.kubeconfig import Target
from approver.model.names import is_localhost, parse_network, within


def server_url(target: Target) -> str:
    server = target.cluster.server.rstrip("/")
    return server if "://" in server else f"https://{server}"


def proxy_for(target: Target) -> str | None:
    if target.cluster.proxy_url:
        return target.cluster.proxy_url
    server = urlsplit(server_url(target))
    host, proxy = server.hostname or "", _variable(f"{server.scheme}_proxy")
    port = str(server.port or (443 if server.scheme == "https" else 80))
    exceptions = (entry.strip() for entry in _variable("no_proxy").lower().split(","))
    if not proxy or is_localhost(host) or any(_is_excepted(host, port, entry) for entry in exceptions if entry):
        return None
    if proxy.startswith("socks"):
        raise InputError(f"{server.scheme.upper()}_PROXY must start with http:// or https://.")
    return proxy if "://" in proxy else f"http://{proxy}"


def _variable(name: str) -> str:
    return os.environ.get(name.upper()) or os.environ.get(name, "")


def _is_excepted(host: str, port: str, entry: str) -> bool:
    """Match one entry of NO_PROXY as Go does. Python's own matching differs on wildcards, ports and networks."""
    if entry == "*":
        return True
    if with_port := re.fullmatch(r"(?:\[(.*)\]|([^:]*)):([0-9]+)", entry):
        entry = (with_port[1] or with_port[2]) if with_port[3] == port else ""
    with suppress(ValueError):
        return within(host, [parse_network(entry)])
    domain = entry.removeprefix("*") if entry.startswith("*.") else entry
    return bool(domain) and (host == domain or host.endswith(domain if domain.startswith(".") else f".{domain}"))


def inline_or_file(data: str, path: str) -> bytes:
    return b64decode(data) if data else Path(path).read_bytes() if path else b""


def tls_context(target: Target, client_pair: bytes = b"") -> BoundedContext:
    """`client_pair` is a certificate and key in PEM, to use in place of the user's own."""
    cluster, user = target.cluster, target.user
    # Not create_default_context, which from Python 3.13 refuses the certificates of many older clusters.
    context = BoundedContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    try:
        if cluster.insecure_skip_tls_verify:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        elif cluster.certificate_authority_data or cluster.certificate_authority:
            ca = inline_or_file(cluster.certificate_authority_data, cluster.certificate_authority)
            context.load_verify_locations(cadata=ca.decode("ascii", "ignore"))
        else:
            context.load_default_certs()
        if certificate := inline_or_file(user.client_certificate_data, user.client_certificate):
            client_pair = client_pair or certificate + b"\n" + inline_or_file(user.client_key_data, user.client_key)
        if client_pair:
            with _as_file(client_pair) as path:
                # With no password given, OpenSSL would ask the terminal for that of an encrypted key.
                context.load_cert_chain(path, password="")
    except (OSError, ValueError) as error:
        cause = f"its CA, client certificate or key is not usable ({type(error).__name__})"
        raise InputError(f"{target.origin} cannot be used: {cause}.") from None
    return context


@contextmanager
def _as_file(content: bytes) -> Iterator[str]:
    """Python loads a key only from a path. On Linux that path is in memory, so no key reaches a disk."""
    if hasattr(os, "memfd_create"):
        with os.fdopen(os.memfd_create("key"), "wb", buffering=0) as memory:
            memory.write(content)
            yield f"/proc/self/fd/{memory.fileno()}"
    else:
        with tempfile.NamedTemporaryFile(buffering=0) as file:
            file.write(content)
            yield file.name
