"""Find the server and user that kubectl would use.

The official client's loader picks another context, drops impersonation and hides a failed exec plugin.
"""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, model_validator

from approver import documents
from approver.errors import InputError
from approver.kube.fields import Json, dig, entries, text
from approver.model.text import listing, show

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_USUAL_FILE = "~/.kube/config"
_INLINE_KEYS = {
    "cluster": {"server", "certificate-authority-data", "tls-server-name", "extensions", "disable-compression"},
    "user": {"token", "client-certificate-data", "client-key-data", "extensions"},
}


def _beside(path: str, info: ValidationInfo) -> str:
    return str(info.context / path) if info.context else path


def _command_beside(command: str, info: ValidationInfo) -> str:
    return _beside(command, info) if os.sep in command else command


_File = Annotated[str, AfterValidator(_beside)]


class _Part(BaseModel):
    model_config = ConfigDict(
        alias_generator=lambda name: name.replace("_", "-"), coerce_numbers_to_str=True, defer_build=True, frozen=True
    )

    @model_validator(mode="before")
    @classmethod
    def _without_empty_keys(cls, data: Any) -> Any:
        return (
            {key: value for key, value in data.items() if value not in (None, "")} if isinstance(data, dict) else data
        )


class Cluster(_Part):
    server: str
    certificate_authority: _File = ""
    certificate_authority_data: str = ""
    insecure_skip_tls_verify: bool = False
    tls_server_name: str = ""
    proxy_url: str = ""
    extensions: tuple[Json, ...] = ()


class Exec(_Part):
    command: Annotated[str, AfterValidator(_command_beside)]
    api_version: str = Field(alias="apiVersion")
    args: tuple[str, ...] = ()
    env: tuple[Json, ...] = ()
    interactive_mode: str = Field(default="IfAvailable", alias="interactiveMode")
    provide_cluster_info: bool = Field(default=False, alias="provideClusterInfo")


class User(_Part):
    token: str = ""
    token_file: _File = Field(default="", alias="tokenFile")
    username: str = ""
    password: str = ""
    client_certificate: _File = ""
    client_certificate_data: str = ""
    client_key: _File = ""
    client_key_data: str = ""
    as_user: str = Field(default="", alias="as")
    as_uid: str = ""
    as_groups: tuple[str, ...] = ()
    as_user_extra: dict[str, tuple[str, ...]] = Field(default={})
    exec: Exec | None = None
    auth_provider: Json | None = None


@dataclass(frozen=True, repr=False)
class Target:
    """One server, and how to log in to it."""

    origin: str
    """Where this was read, to begin a sentence."""
    cluster: Cluster
    user: User
    is_secret: bool = False
    """No message may quote any part of it, even its server."""


def in_pod() -> bool:
    return "KUBERNETES_SERVICE_HOST" in os.environ


def find_target(kubeconfig: str | None, context: str | None, *, pod_first: bool = False) -> Target:
    """Raises InputError. kubectl prefers ~/.kube/config to a pod's account, and controllers do the opposite."""
    given = kubeconfig or os.environ.get("KUBECONFIG")
    if kubeconfig == str(SERVICE_ACCOUNT) or (
        in_pod() and not (given or context) and (pod_first or not _has_own_config())
    ):
        return _service_account()
    listed = given or _USUAL_FILE
    # os.path, as pathlib raises under a user ID that has no account, as on OpenShift.
    paths = [Path(os.path.expanduser(part)) for part in listed.split(os.pathsep) if part]  # noqa: PTH111
    if not (paths := [path for path in paths if path.exists()]):
        raise InputError(f"There is no kubeconfig at {listed}. Give --kubeconfig, or read a dump with -f.")
    files = [(_first_document(documents.read_file(path), str(path)), path.absolute().parent) for path in paths]
    origin = f"The kubeconfig {listed}"
    return _target(origin, _select(origin, files, context))


def _has_own_config() -> bool:
    return os.path.isfile(os.path.expanduser(_USUAL_FILE))  # noqa: PTH111, PTH113 - as in find_target


def untrusted_target(content: str, origin: str) -> Target:
    """Read a kubeconfig that a stranger chose. It may name no file, program or proxy, and no error quotes it."""
    try:
        parts = _select(origin, [(_first_document(content, origin), Path())], None)
    except InputError:
        raise InputError(f"{origin} is not a kubeconfig with a current context.") from None
    known = {field.alias for model in (Cluster, User) for field in model.model_fields.values()}
    used = {key for kind, (part, _) in parts.items() for key in part.keys() - _INLINE_KEYS[kind] if part[key]}
    if parts["cluster"][0].get("insecure-skip-tls-verify") == "false":
        used.discard("insecure-skip-tls-verify")
    if refused := sorted(used & known):
        raise InputError(f"{origin} has {listing(refused)}; only a server, inline CA and inline credentials are used.")
    target = _target(origin, parts)
    if not target.cluster.server.startswith("https://") or set("@?#") & set(target.cluster.server):
        raise InputError(f"{origin} has a server that is not a plain https address.")
    return replace(target, is_secret=True)


def _service_account() -> Target:
    origin = "The pod's service account"
    if not in_pod():
        raise InputError(f"{origin} cannot be used outside a pod.")
    host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ.get("KUBERNETES_SERVICE_PORT", "443")
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    cluster = {"server": server, "certificate-authority": "ca.crt"}
    return _target(origin, {"cluster": (cluster, SERVICE_ACCOUNT), "user": ({"tokenFile": "token"}, SERVICE_ACCOUNT)})


def _first_document(content: str, name: str) -> Any:
    return next(iter(documents.parse(content, name)), None)


def _select(origin: str, files: list[tuple[Any, Path]], context: str | None) -> dict[str, tuple[Json, Path]]:
    """Of several files, the first that has a current context, or an entry of some name, wins."""

    def named(kind: str, name: str) -> tuple[Json, Path]:
        for document, folder in files:
            for entry in entries(document, f"{kind}s"):
                if text(entry, "name") == name:
                    return found if isinstance(found := dig(entry, kind), dict) else {}, folder
        raise InputError(f"{origin} cannot be used: it has no {kind} {show(name)}.")

    context = context or next(filter(None, (text(document, "current-context") for document, _ in files)), "")
    if not context:
        raise InputError(f"{origin} cannot be used: it has no current-context. Give --context.")
    chosen, _ = named("context", context)
    user = text(chosen, "user")
    return {"cluster": named("cluster", text(chosen, "cluster")), "user": named("user", user) if user else ({}, Path())}


def _target(origin: str, parts: dict[str, tuple[Json, Path]]) -> Target:
    try:
        cluster = Cluster.model_validate(parts["cluster"][0], context=parts["cluster"][1])
        user = User.model_validate(parts["user"][0], context=parts["user"][1])
    except ValidationError as error:
        key = ".".join(map(str, error.errors()[0]["loc"][:2]))
        raise InputError(f"{origin} cannot be used: {show(key)} is missing or of the wrong type.") from None
    if cluster.proxy_url and not cluster.proxy_url.startswith(("http://", "https://")):
        raise InputError(f"{origin} cannot be used: proxy-url must start with http:// or https://.")
    if (user.as_groups or user.as_uid or user.as_user_extra) and not user.as_user:
        raise InputError(f"{origin} cannot be used: as-groups, as-uid and as-user-extra need `as` too.")
    return Target(origin, cluster, user)
