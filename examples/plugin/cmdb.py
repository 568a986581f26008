import json
from collections.abc import Iterator
from urllib.request import urlopen

from approver.sources.plugins import Host, Plugin


class Cmdb(Plugin):
    role = "list"
    guest_reported = False

    url: str

    def hosts(self) -> Iterator[Host]:
        with urlopen(self.url, timeout=10) as answer:  # noqa: S310 - the operator chose the URL
            for server in json.load(answer):
                running = server["state"] == "active"
                yield Host(
                    id=server["name"], names=[server["name"]], ips=server["ips"], running=running, always_admit=True
                )
