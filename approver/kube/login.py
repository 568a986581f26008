"""The credentials for each request, kept fresh. If they cannot be had, the request fails: it is never anonymous."""

import asyncio
import json
import math
import os
import sys
from base64 import b64encode
from collections.abc import Callable
from contextlib import suppress
from email.utils import parsedate_to_datetime
from pathlib import Path
from urllib.parse import quote

from approver.clock import SYSTEM_CLOCK
from approver.errors import InputError, SourceError, cause_of
from approver.kube.fields import Json, moment, text
from approver.kube.kubeconfig import Exec, Target, User
from approver.kube.network import inline_or_file, proxy_for, server_url, tls_context
from approver.model.text import show

Headers = list[tuple[str, str]]

_DATE_PRECISION = 2
_FILE_SECONDS = 30
_RELOAD_SECONDS = 2
_PLUGIN_SECONDS = 120


class Login:
    """Shared by all connections to one server."""

    def __init__(self, load: Callable[[], Target]) -> None:
        """Raises InputError."""
        self._load = load
        self.target = load()
        self.server = server_url(self.target)
        self.proxy = proxy_for(self.target)
        self.tls = tls_context(self.target)
        self._loaded_at = SYSTEM_CLOCK.elapsed()
        self._client_pair = b""
        self._headers: Headers = []
        self._expires = -math.inf
        self._renewing = asyncio.Lock()
        self._date = ""
        self.skew = 0.0
        """How far the server's clock is ahead of ours, if that is more than its Date header can resolve."""

    def note_date(self, date: str) -> None:
        if date != self._date:
            self._date = date
            with suppress(ValueError, OverflowError):
                ahead = parsedate_to_datetime(date).timestamp() - SYSTEM_CLOCK.now()
                self.skew = ahead if abs(ahead) > _DATE_PRECISION else 0

    async def headers(self) -> Headers:
        if SYSTEM_CLOCK.now() >= self._expires:
            async with self._renewing:
                if SYSTEM_CLOCK.now() >= self._expires:
                    authorization, expires = await self._authorize(self.target.user)
                    # By a clock that is ahead, even a new credential has expired.
                    self._expires = max(expires, SYSTEM_CLOCK.now() + _RELOAD_SECONDS)
                    self._headers = [("Authorization", authorization)] if authorization else []
                    self._headers += _impersonation(self.target.user)
        return self._headers

    def take_over(self, newer: "Login") -> bool:
        """Use another login's credentials from now on, if it is for the same server. Open connections stay open."""
        if newer.target.cluster != self.target.cluster:
            return False
        if newer.target.user.client_certificate_data != self.target.user.client_certificate_data:
            self.tls = newer.tls
        self._load, self.target, self._expires = newer._load, newer.target, -math.inf
        return True

    def refused(self) -> None:
        """Pick up a rotated token, certificate or CA. A kubeconfig that now names another server is not followed."""
        if SYSTEM_CLOCK.elapsed() - self._loaded_at < _RELOAD_SECONDS:
            return
        self._loaded_at, self._expires = SYSTEM_CLOCK.elapsed(), -math.inf
        with suppress(InputError):  # The refusal itself is reported.
            if server_url(target := self._load()) == self.server:
                self.tls, self.target, self._client_pair = tls_context(target), target, b""

    async def _authorize(self, user: User) -> tuple[str, float]:
        """Return the Authorization header, and until when it serves."""
        soon = SYSTEM_CLOCK.now() + _FILE_SECONDS
        if self.server.startswith("http://"):  # As kubectl, send no credential in the clear.
            return "", math.inf
        if user.token_file or user.token:
            return f"Bearer {_token(user)}", soon
        if user.username:
            return f"Basic {b64encode(f'{user.username}:{user.password}'.encode()).decode()}", math.inf
        if user.auth_provider:
            return await _from_auth_provider(self.server, user.auth_provider), soon
        if user.exec and not (user.client_certificate or user.client_certificate_data):
            return self._adopt(await _run_plugin(self.target, user.exec))
        return "", math.inf

    def _adopt(self, status: Json) -> tuple[str, float]:
        pair = f"{text(status, 'clientCertificateData')}\n{text(status, 'clientKeyData')}".strip().encode()
        token = text(status, "token")
        if not (token or pair):
            raise SourceError("the kubeconfig's exec plugin returned no token and no certificate")
        try:
            if pair != self._client_pair:
                self.tls, self._client_pair = tls_context(self.target, pair), pair
            return token and f"Bearer {token}", moment(status, "expirationTimestamp") or math.inf
        except (InputError, ValueError) as error:
            raise SourceError(f"the kubeconfig's exec plugin failed: {cause_of(error)}") from None


def _token(user: User) -> str:
    try:
        token = Path(user.token_file).read_text().strip() if user.token_file else ""
    except (OSError, ValueError):
        token = ""
    if not (token or user.token):
        raise SourceError(f"the tokenFile {user.token_file} is empty or cannot be read")
    return token or user.token.strip()


def _impersonation(user: User) -> Headers:
    headers = [("Impersonate-User", user.as_user), ("Impersonate-Uid", user.as_uid)]
    headers += [("Impersonate-Group", group) for group in user.as_groups]
    for key, values in user.as_user_extra.items():
        headers += [(f"Impersonate-Extra-{quote(key, safe='')}", value) for value in values]
    return [(name, value) for name, value in headers if value]


def _plugin_input(target: Target, plugin: Exec, *, interactive: bool) -> str:
    spec: Json = {"interactive": interactive}
    if plugin.provide_cluster_info:
        cluster = target.cluster
        ca = inline_or_file(cluster.certificate_authority_data, cluster.certificate_authority)
        spec["cluster"] = cluster.model_dump(
            by_alias=True, exclude_defaults=True, exclude={"extensions", "certificate_authority"}
        ) | {"certificate-authority-data": b64encode(ca).decode()}
        for extension in cluster.extensions:
            if extension.get("name") == "client.authentication.k8s.io/exec":
                spec["cluster"]["config"] = extension.get("extension")
    return json.dumps({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec})


async def _run_plugin(target: Target, plugin: Exec) -> Json:
    what = f"the kubeconfig's exec plugin {show(plugin.command)}"
    interactive = plugin.interactive_mode != "Never" and sys.stdin is not None and sys.stdin.isatty()
    try:
        environment = os.environ | {text(entry, "name"): text(entry, "value") for entry in plugin.env}
        environment["KUBERNETES_EXEC_INFO"] = _plugin_input(target, plugin, interactive=interactive)
        child = await asyncio.create_subprocess_exec(
            plugin.command,
            *plugin.args,
            stdin=None if interactive else asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            env=environment,
        )
    except OSError as error:
        raise SourceError(f"{what} cannot be started: {error.strerror}") from None
    try:
        output, _ = await asyncio.wait_for(child.communicate(), _PLUGIN_SECONDS)
        if child.returncode:
            raise SourceError(f"{what} exited with {child.returncode}")
        return dict(json.loads(output)["status"])
    except TimeoutError:
        raise SourceError(f"{what} did not finish within {_PLUGIN_SECONDS}s") from None
    except (ValueError, LookupError, TypeError):
        raise SourceError(f"{what} printed no ExecCredential") from None
    finally:
        if child.returncode is None:
            child.kill()


async def _from_auth_provider(server: str, provider: Json) -> str:
    """Leave the old auth-provider protocols to the official client, which is too large to load for all."""
    from kubernetes.aio.client import Configuration
    from kubernetes.aio.config.kube_config import KubeConfigLoader

    config = {
        "clusters": [{"name": "one", "cluster": {"server": server}}],
        "users": [{"name": "one", "user": {"auth-provider": provider}}],
        "contexts": [{"name": "one", "context": {"cluster": "one", "user": "one"}}],
        "current-context": "one",
    }
    configuration = Configuration()
    try:
        await KubeConfigLoader(config).load_and_set(configuration)
        return str(configuration.api_key["BearerToken"])
    except Exception as error:  # noqa: BLE001 - its text can quote a token
        name = show(text(provider, "name"))
        raise SourceError(f"the kubeconfig's auth-provider {name} gave no token ({type(error).__name__})") from None
