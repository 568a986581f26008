"""The bootstrap token in each Machine's or MachinePool's KubeadmConfig. Only its public half is ever kept."""

import re

from approver.kube.fields import Json, dig, pick, qualified_name, text
from approver.model.inventory import BootstrapTokens
from approver.model.names import usable
from approver.sources.interface import paths
from approver.sources.machines.reading import OWNER_FIELDS, pool_of

_DISCOVERY = ("spec", "joinConfiguration", "discovery")
_TOKENS = ((*_DISCOVERY, "bootstrapToken", "token"), (*_DISCOVERY, "tlsBootstrapToken"))
_NODE_NAME = ("spec", "joinConfiguration", "nodeRegistration", "name")
_DISCOVERY_FILE = (*_DISCOVERY, "file", "kubeConfigPath")
_PUBLIC_HALF = re.compile(r"\s*([a-z0-9]{6})\.")
FIELDS = (*_TOKENS, _NODE_NAME, _DISCOVERY_FILE, *OWNER_FIELDS, *paths("status.dataSecretName"))


def _identifier(obj: Json, path: tuple[str, ...]) -> str:
    return match[1] if (match := _PUBLIC_HALF.match(text(obj, *path))) else ""


def read(source: str, obj: Json) -> BootstrapTokens:
    identifiers = {_identifier(obj, path) for path in _TOKENS} - {""}
    needs_no_token = dig(obj, *_DISCOVERY, "file") is not None or text(obj, "status", "dataSecretName")
    return BootstrapTokens(
        (source, qualified_name(obj)),
        tuple(sorted(identifiers)),
        node_name=next(iter(usable([text(obj, *_NODE_NAME)])[0]), ""),
        is_of_pool=bool(pool_of(obj)),
        is_complete=bool(identifiers or needs_no_token),
    )


def without_secrets(obj: Json) -> Json:
    discovery, tls = ((identifier := _identifier(obj, path)) and f"{identifier}.removed" for path in _TOKENS)
    join = dig(pick(obj, (_NODE_NAME, _DISCOVERY_FILE)), "spec", "joinConfiguration") or {}
    tokens = (join.get("discovery") or {}) | {"bootstrapToken": {"token": discovery}, "tlsBootstrapToken": tls}
    return obj | {"spec": {"joinConfiguration": join | {"discovery": tokens}}}
