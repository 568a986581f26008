"""A logged-in session with one vCenter."""

import hashlib
import ssl
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from pyVmomi import SoapStubAdapter, vim

from approver import documents
from approver.errors import InputError, SourceError
from approver.model.sources import Meter
from approver.settings.schema import VSphere, split_address
from approver.sources.cloud import TIMEOUT, Budget

# Single sign-on locks an account after a few failures in a few minutes, and two replicas may be trying.
_FIRST_LOCKOUT_PAUSE = 120
_LONGEST_LOCKOUT_PAUSE = 1800
# vSphere 6.7, the first with config.createDate. pyvmomi's own negotiation has no time-out.
_API_VERSION = "vim.version.version12"


class _PinnedContext(ssl.SSLContext):
    """Checks the thumbprint on every connection. pyvmomi does so only after verification by CA has failed."""

    thumbprint = ""

    def wrap_socket(self, *args: Any, **kwargs: Any) -> ssl.SSLSocket:
        secure = super().wrap_socket(*args, **kwargs)
        algorithm = "sha1" if len(self.thumbprint) == 40 else "sha256"
        actual = hashlib.new(algorithm, secure.getpeercert(binary_form=True) or b"").hexdigest()
        if actual != self.thumbprint:
            secure.close()
            raise SourceError(f"its certificate has the thumbprint {actual}, not {self.thumbprint}")
        return secure


def _tls_context(entry: VSphere) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if entry.thumbprint:
        context = _PinnedContext(ssl.PROTOCOL_TLS_CLIENT)
        context.thumbprint = entry.thumbprint.replace(":", "").lower()
    if entry.thumbprint or entry.insecure:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    elif entry.ca_file:
        try:
            context.load_verify_locations(entry.ca_file)
        except OSError as error:
            raise SourceError(f"caFile {entry.ca_file} is missing or holds no certificate") from error
    else:
        context.load_default_certs()
    return context


def _read_secret(path: Path) -> str:
    try:
        return documents.read_file(path, 1 << 20).rstrip("\r\n")
    except InputError as error:
        raise SourceError(str(error).rstrip(".")) from error


class Session:
    def __init__(self, entry: VSphere, meter: Meter) -> None:
        self.content: Any = None
        """The service content, while logged in."""
        self._entry = entry
        self._meter = meter
        self._budget = Budget()
        self._refused: tuple[str, str] | None = None
        self._refusals = 0
        self._locked_until = 0.0

    def call(self, method: Callable[..., Any], *arguments: Any) -> Any:
        self._budget.spend()
        started, worked = time.monotonic(), False
        try:
            result = method(*arguments)
            worked = True
        finally:
            self._meter(time.monotonic() - started, worked)
        return result

    def log_in(self) -> None:
        entry = self._entry
        login = _read_secret(entry.username_file).strip(), _read_secret(entry.password_file)
        refusal = SourceError(f"the login was refused; check {entry.username_file} and {entry.password_file}")
        if login == self._refused and time.monotonic() < self._locked_until:
            raise refusal
        host, port = split_address(entry.server, 443)
        stub = SoapStubAdapter(
            host, port, version=_API_VERSION, sslContext=_tls_context(entry), httpConnectionTimeout=TIMEOUT
        )
        content = self.call(vim.ServiceInstance("ServiceInstance", stub).RetrieveContent)
        try:
            self.call(content.sessionManager.Login, *login)
        except (vim.fault.InvalidLogin, vim.fault.NoPermission):
            wait = min(_FIRST_LOCKOUT_PAUSE << self._refusals, _LONGEST_LOCKOUT_PAUSE)
            self._refused, self._refusals, self._locked_until = login, self._refusals + 1, time.monotonic() + wait
            raise refusal from None
        self.content, self._refused, self._refusals = content, None, 0

    def log_out(self) -> None:
        content, self.content = self.content, None
        if content is not None:
            with suppress(Exception):  # vCenter drops an idle session by itself in the end.
                content.sessionManager.Logout()
