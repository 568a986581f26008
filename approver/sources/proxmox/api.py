"""Calls to one Proxmox VE cluster through proxmoxer, each with a time limit and within the budget."""

import re
import ssl
import warnings
from typing import Any

import requests
from proxmoxer import ProxmoxAPI, ResourceException
from requests.adapters import HTTPAdapter

from approver.errors import SourceError
from approver.model.sources import Meter
from approver.sections.values import split_address
from approver.sources.budget import Budget
from approver.sources.proxmox.settings import Proxmox
from approver.sources.servers import read_secret

CALLS_PER_MINUTE = 2400
"""Enough to read 500 VMs twice, each with its guest agent."""
TIMEOUT = 10
_TOKEN = re.compile(r"(?:PVEAPIToken=)?(?P<user>[^\s!]+@[^\s!]+)!(?P<name>[\w.-]+)=(?P<secret>[!-~]+)")

# The settings have their own warning for `insecure`.
warnings.filterwarnings("ignore", message="Unverified HTTPS request")


class NoAnswerError(SourceError):
    """The cluster is there, but this hypervisor or guest gave no answer."""


class _OwnContext(HTTPAdapter):
    """From Python 3.13, urllib3's own context refuses a CA that has no key usage, as Proxmox's had before 9.1.2."""

    def __init__(self, context: ssl.SSLContext) -> None:
        self._context = context
        super().__init__()

    def build_connection_pool_key_attributes(self, *arguments: Any, **keywords: Any) -> tuple[Any, Any]:
        host, pool = super().build_connection_pool_key_attributes(*arguments, **keywords)
        return host, {**pool, "ssl_context": self._context}


class Api:
    def __init__(self, entry: Proxmox, meter: Meter) -> None:
        self.budget = Budget(meter, CALLS_PER_MINUTE)
        self._entry = entry
        self._token = ""
        self._api: Any = None

    def log_in(self) -> None:
        """Read the token file again, so that a new token is picked up."""
        entry = self._entry
        if (token := read_secret(entry.token_file).strip()) == self._token and self._api:
            return
        if (parts := _TOKEN.fullmatch(token)) is None:
            raise SourceError(f"{entry.token_file} should hold user@realm!id=secret")
        self.close()
        host, port = split_address(entry.server, 8006)
        login = {"user": parts["user"], "token_name": parts["name"], "token_value": parts["secret"]}
        verify = False if entry.insecure or entry.thumbprint else str(entry.ca_file) if entry.ca_file else True
        self._api, self._token = ProxmoxAPI(host, port=port, verify_ssl=verify, timeout=TIMEOUT, **login), token
        if entry.thumbprint:
            pinned = HTTPAdapter()
            pinned.init_poolmanager(1, 10, assert_fingerprint=entry.thumbprint)
            self._session.mount("https://", pinned)
            self._session.trust_env = False  # A proxy's pool would not check the thumbprint.
        elif entry.ca_file:
            self._session.mount("https://", _OwnContext(entry.tls_context()))

    @property
    def _session(self) -> requests.Session:
        session: requests.Session = self._api._store["session"]
        return session

    def get(self, path: str, right: str, **query: Any) -> Any:
        """`right` is the privilege that the call needs."""
        try:
            return self.budget.call(self._api(path).get, **query)
        except ResourceException as error:
            if error.status_code == 401:
                raise SourceError(f"the token was refused; check {self._entry.token_file}") from None
            if error.status_code == 403:
                raise SourceError(f"the token lacks the privilege {right}") from None
            raise NoAnswerError(f"{path} answered with HTTP {error.status_code}") from None
        except requests.ReadTimeout:
            raise NoAnswerError(f"{path} did not answer within {TIMEOUT}s") from None
        except requests.exceptions.SSLError:
            raise SourceError("its certificate does not verify; check caFile or thumbprint") from None
        except OSError as error:
            raise SourceError(f"the connection failed ({type(error).__name__})") from None

    def close(self) -> None:
        if self._api:
            self._session.close()
