"""A logged-in session with one vCenter."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from pyVmomi import SoapStubAdapter, vim

from approver.errors import SourceError
from approver.model.sources import Meter
from approver.sections.values import split_address
from approver.sources.budget import TIMEOUT, Budget
from approver.sources.servers import read_secret
from approver.sources.vsphere.settings import VSphere

# Single sign-on locks an account after a few failures in a few minutes, and two replicas may be trying.
_FIRST_LOCKOUT_PAUSE = 120
_LONGEST_LOCKOUT_PAUSE = 1800
# vSphere 6.7, the first with config.createDate. pyvmomi's own negotiation has no time-out.
_API_VERSION = "vim.version.version12"
# pyvmomi does not retry on a connection that a firewall has dropped meanwhile, and by default keeps one for 900 s.
_IDLE_CONNECTION_SECONDS = 2


class Session:
    def __init__(self, entry: VSphere, meter: Meter) -> None:
        self.content: Any = None
        """The service content, while logged in."""
        self._entry = entry
        self._budget = Budget(meter)
        self._refused: tuple[str, str] | None = None
        self._refusals = 0
        self._locked_until = 0.0

    def call(self, method: Callable[..., Any], *arguments: Any) -> Any:
        return self._budget.call(method, *arguments)

    def log_in(self) -> None:
        entry, now = self._entry, self._budget.clock.elapsed()
        login = read_secret(entry.username_file).strip(), read_secret(entry.password_file)
        refusal = SourceError(f"the login was refused; check {entry.username_file} and {entry.password_file}")
        if login == self._refused and now < self._locked_until:
            raise refusal
        host, port = split_address(entry.server, 443)
        stub = SoapStubAdapter(
            host,
            port,
            version=_API_VERSION,
            sslContext=entry.tls_context(),
            httpConnectionTimeout=TIMEOUT,
            connectionPoolTimeout=_IDLE_CONNECTION_SECONDS,
        )
        content = self.call(vim.ServiceInstance("ServiceInstance", stub).RetrieveContent)
        try:
            self.call(content.sessionManager.Login, *login)
        except (vim.fault.InvalidLogin, vim.fault.NoPermission):
            wait = min(_FIRST_LOCKOUT_PAUSE << self._refusals, _LONGEST_LOCKOUT_PAUSE)
            self._refused, self._refusals, self._locked_until = login, self._refusals + 1, now + wait
            raise refusal from None
        self.content, self._refused, self._refusals = content, None, 0

    def log_out(self) -> None:
        content, self.content = self.content, None
        if content is not None:
            with suppress(Exception):  # vCenter drops an idle session by itself in the end.
                content.sessionManager.Logout()
