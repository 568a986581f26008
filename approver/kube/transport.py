"""Credentials and the connection pool, both from the official client."""

import json
import os
import ssl
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import urllib3
from kubernetes import config
from kubernetes.client import Configuration
from kubernetes.client.rest import RESTClientObject

from approver import __version__
from approver.errors import InputError, SourceError
from approver.kube.connection import ApiError, StalledError
from approver.kube.fields import text
from approver.model.text import printable

_CONNECT_TIMEOUT = 5
_RELOAD_INTERVAL = 2
# The client works its whole configuration out anew for each token. It renews one minutes before it expires.
_TOKEN_SECONDS = 1
_MAX_RETRY_AFTER = 60
_HEADERS = {
    "Accept": "application/json",
    "Content-Type": "application/json",
    "User-Agent": f"csr-approver/{__version__}",
}
_NETWORK_ERRORS = (urllib3.exceptions.HTTPError, OSError)


class Transport:
    def __init__(self, kubeconfig: str | None, context: str | None) -> None:
        self._kubeconfig = kubeconfig or os.environ.get("KUBECONFIG")
        self._context = context
        self._lock = threading.Lock()
        self._loaded_at = 0.0
        self._load()

    def _load(self) -> None:
        self._loaded_at = time.monotonic()
        settings = Configuration()
        in_cluster = not (self._kubeconfig or self._context) and "KUBERNETES_SERVICE_HOST" in os.environ
        # Not Path.home(), which fails under a user ID that has no account, as on OpenShift.
        path = self._kubeconfig or "~/.kube/config"
        if not in_cluster and not any(Path(part).expanduser().exists() for part in path.split(os.pathsep) if part):
            raise InputError(f"There is no kubeconfig at {path}. Give --kubeconfig, or read a dump with -f.")
        try:
            if in_cluster:
                config.load_incluster_config(settings)
            else:
                config.load_kube_config(path, self._context, settings, persist_config=False)
            tls = _tls_context(settings)
        except Exception as error:
            # Other errors quote the file, and so perhaps its token.
            cause = str(error) if isinstance(error, config.ConfigException) else type(error).__name__
            where = "The pod's service account" if in_cluster else f"The kubeconfig {path}"
            raise InputError(f"{where} cannot be used: {printable(cause, 300)}") from error
        settings.connection_pool_maxsize = 64
        pool: urllib3.PoolManager = RESTClientObject(settings).pool_manager
        pool.connection_pool_kw |= {"ssl_context": tls, "ca_certs": None, "cert_file": None, "key_file": None}
        self._settings = settings
        self._authorized: dict[str, str] = {}
        self._authorized_until = 0.0
        self._pool = pool
        self.server: str = settings.host

    def _reload(self) -> None:
        """Pick up a rotated token file, client certificate or CA, which the client does not do for all of them."""
        with self._lock:
            if time.monotonic() - self._loaded_at > _RELOAD_INTERVAL:
                try:
                    self._load()
                except InputError as error:
                    raise SourceError(str(error)) from error

    def exchange(self, method: str, path: str, body: object, headers: dict[str, str], timeout: float) -> bytes:
        response = self._open(method, path, body, headers, timeout)
        try:
            return response.data
        except _NETWORK_ERRORS as error:
            raise self._translate(error) from error

    def stream(self, path: str, headers: dict[str, str], timeout: float) -> Iterator[bytes]:
        return self._chunks(self._open("GET", path, None, headers, timeout))

    def _chunks(self, response: urllib3.BaseHTTPResponse) -> Iterator[bytes]:
        try:
            while chunk := response.read1(1 << 16):
                yield chunk
        except _NETWORK_ERRORS as error:
            raise self._translate(error) from error
        finally:
            response.close()
            response.release_conn()

    def _open(
        self, method: str, path: str, body: object, headers: dict[str, str], timeout: float
    ) -> urllib3.BaseHTTPResponse:
        try:
            response = self._pool.urlopen(
                method,
                self.server + path,
                body=body,
                headers=_HEADERS | self._authorization() | headers,
                timeout=urllib3.Timeout(connect=min(timeout, _CONNECT_TIMEOUT), read=timeout),
                retries=False,
                redirect=False,
                preload_content=False,
            )
            if response.status < 300:
                return response
            refusal = _refusal(response)
        except _NETWORK_ERRORS as error:
            if isinstance(error, urllib3.exceptions.SSLError):
                self._reload()
            raise self._translate(error) from error
        if refusal.status == 401:
            self._reload()
        raise refusal

    def _authorization(self) -> dict[str, str]:
        with self._lock:
            if time.monotonic() > self._authorized_until:
                try:
                    token = next((entry["value"] for entry in self._settings.auth_settings().values()), None)
                except config.ConfigException as error:
                    raise SourceError(f"the credentials could not be refreshed: {error}") from error
                self._authorized = {"Authorization": token.strip()} if token else {}
                self._authorized_until = time.monotonic() + _TOKEN_SECONDS
            return self._authorized

    def _translate(self, error: Exception) -> SourceError:
        if isinstance(error, urllib3.exceptions.ReadTimeoutError):
            return StalledError(f"{self.server} stopped answering")
        return SourceError(f"the connection to {self.server} failed: {printable(str(error.__cause__ or error), 200)}")


def _tls_context(settings: Configuration) -> ssl.SSLContext:
    """Verify as Go does. From Python 3.13, urllib3's own context refuses the certificates of many older clusters."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    try:
        if not settings.verify_ssl:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        elif settings.ssl_ca_cert:
            context.load_verify_locations(settings.ssl_ca_cert)
        else:
            context.load_default_certs()
        if settings.cert_file:
            context.load_cert_chain(settings.cert_file, settings.key_file)
    except OSError as error:
        raise config.ConfigException(f"its CA, client certificate or key is not usable: {error}") from error
    return context


def _refusal(response: urllib3.BaseHTTPResponse) -> ApiError:
    try:
        message = text(json.loads(response.data), "message")
    except ValueError:
        message = ""
    wait = response.headers.get("Retry-After", "")
    retry_after = min(int(wait), _MAX_RETRY_AFTER) if wait.isdecimal() else 0
    return ApiError(response.status, printable(message or response.reason or "refused", 500), retry_after)
