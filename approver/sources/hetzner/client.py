"""Sweep one Hetzner Cloud project through hcloud."""

from ipaddress import ip_network
from typing import Any

import hcloud

from approver import __version__
from approver.errors import SourceError
from approver.model.inventory import Item, Record
from approver.model.names import usable
from approver.model.sources import Listed, Meter
from approver.model.text import show
from approver.sources.budget import TIMEOUT, Budget
from approver.sources.hetzner.settings import Hetzner
from approver.sources.servers import read_secret

CALLS_PER_MINUTE = 12
"""A fifth of the project's 3,600 an hour, which its cloud controller shares."""
_PAGE_SIZE = 50
_RATE_LIMIT_PAUSE = 30


class Project:
    def __init__(self, entry: Hetzner, meter: Meter) -> None:
        self.interval = 60 / CALLS_PER_MINUTE
        self._entry = entry
        self._source = entry.source
        self._budget = Budget(meter, CALLS_PER_MINUTE)

    def close(self) -> None:
        """Each sweep has a client of its own."""

    def sweep(self) -> Listed:
        entry = self._entry
        token = read_secret(entry.token_file).strip()
        client = hcloud.Client(
            token,
            entry.endpoint.rstrip("/"),
            application_name="csr-approver",
            application_version=__version__,
            timeout=TIMEOUT,
        )
        # Its own retries would escape the budget, and have no setting.
        client._client._retry_max_retries = 0
        try:
            return self._read_pages(client)
        except hcloud.APIException as error:
            if error.code in ("rate_limit_exceeded", 429):
                raise SourceError("the project's rate limit is used up", _RATE_LIMIT_PAUSE) from None
            if error.code in ("unauthorized", "forbidden", 401, 403):
                raise SourceError(
                    f"the token was refused; {entry.token_file} needs one with the Read permission"
                ) from None
            raise SourceError(f"the API answered with {show(str(error.code))}") from None
        except OSError as error:
            raise SourceError(f"the connection failed ({type(error).__name__})") from None
        finally:
            client._client._session.close()

    def _read_pages(self, client: hcloud.Client) -> Listed:
        items: dict[str, Item] = {}
        page: int | None = 1
        totals = []
        while page:
            servers, meta = self._budget.call(
                client.servers.get_list, label_selector=self._entry.label_selector, page=page, per_page=_PAGE_SIZE
            )
            items |= {str(server.id): self._record(server) for server in servers}
            if meta.pagination is None or (meta.pagination.next_page or page + 1) <= page:
                raise SourceError("the answer does not say which page comes next")
            page = meta.pagination.next_page
            totals.append(meta.pagination.total_entries)
        self.interval = len(totals) * 60 / CALLS_PER_MINUTE
        # A deletion between two pages moves a server onto the page that was already read.
        gap = "servers changed while the pages were read" if len(set(totals)) > 1 else ""
        return Listed(self._source.name, items, gap=gap)

    def _record(self, server: Any) -> Record:
        """Reverse DNS is left out: it is a name that anyone with the project can set to anything."""
        public, ips = server.public_net, [network.ip for network in server.private_net or ()]
        if public and public.ipv4:
            ips.append(public.ipv4.ip)
        if public and public.ipv6:
            ips.append(str(ip_network(public.ipv6.ip, strict=False).network_address + 1))
        return Record(
            family=self._source.family,
            source=self._source.name,
            key=str(server.id),
            label=f"Hetzner server {show(server.name)} ({int(server.id)})",
            provider_id=f"hcloud://{server.id}",
            names=usable([server.name])[0],
            ips=usable(ips)[1],
            status=server.status,
            active=server.status == "running",
            started=server.created.timestamp() if server.created else None,
        )
