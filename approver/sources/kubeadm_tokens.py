"""The bootstrap token in each Machine's KubeadmConfig. Only its public half is ever kept."""

import re
from functools import partial
from pathlib import Path

from approver.kube.fields import Json, qualified_name, text
from approver.kube.resources import Resource
from approver.model.inventory import BootstrapTokens, Family
from approver.model.sources import Source
from approver.sources.interface import Feed

KIND = "KubeadmConfig"
_DISCOVERY = ("spec", "joinConfiguration", "discovery")
_TOKENS = ((*_DISCOVERY, "bootstrapToken", "token"), (*_DISCOVERY, "tlsBootstrapToken"))
_PUBLIC_HALF = re.compile(r"\s*([a-z0-9]{6})\.")


def source_name(machines: Source) -> str:
    return f"{machines.name}/kubeadmconfigs"


def feed(machines: Source, namespace: str, kubeconfig: Path | None) -> Feed:
    source = Source(source_name(machines), Family.TOKENS, f"the KubeadmConfigs of {machines.scope}")
    resource = Resource("bootstrap.cluster.x-k8s.io", "", "kubeadmconfigs", KIND, namespace, custom=True)
    command = "csr-approver snapshot, as kubectl's output of KubeadmConfigs holds secrets"
    return Feed(source, resource, partial(_read, source.name), kubeconfig, _TOKENS, _scrub, how_to_dump=command)


def _identifier(obj: Json, path: tuple[str, ...]) -> str:
    return match[1] if (match := _PUBLIC_HALF.match(text(obj, *path))) else ""


def _read(source: str, obj: Json) -> BootstrapTokens:
    identifiers = {_identifier(obj, path) for path in _TOKENS} - {""}
    return BootstrapTokens((source, qualified_name(obj)), tuple(sorted(identifiers)))


def _scrub(obj: Json) -> Json:
    discovery, tls = ((identifier := _identifier(obj, path)) and f"{identifier}.removed" for path in _TOKENS)
    tokens = {"bootstrapToken": {"token": discovery}, "tlsBootstrapToken": tls}
    return obj | {"spec": {"joinConfiguration": {"discovery": tokens}}}
