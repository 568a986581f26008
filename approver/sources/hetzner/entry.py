"""The `hetzner` settings, and the source that they describe."""

import re
from collections.abc import Iterable
from typing import Annotated
from urllib.parse import urlsplit

from approver.model.inventory import Role
from approver.model.names import is_localhost
from approver.model.sources import Meter, Source
from approver.sections.values import File, Text, shaped
from approver.sources.interface import Cloud, Entry, Inventory, Sweep


def _instance_of(provider_id: str) -> str | None:
    """Dedicated servers, hrobot://N and hcloud://bm-N, are in another API."""
    return match[1] if (match := re.fullmatch(r"hcloud://([0-9]+)", provider_id)) else None


class Hetzner(Entry):
    label_selector: Text
    token_file: File
    endpoint: Annotated[str, shaped(r"https?://[^\s@?#]+", "https://api.hetzner.cloud/v1")] = (
        "https://api.hetzner.cloud/v1"
    )

    @property
    def source(self) -> Source:
        return Source(
            f"hetzner/{self.label_selector}",
            "hetzner",
            f"Hetzner servers labelled {self.label_selector}",
            Role.INSTANCE,
            guest_reported=False,
            instance_of=_instance_of,
        )

    def inventories(self) -> Iterable[Inventory]:
        return [Sweep(self.source, self._connect, time_limit=300)]

    def warnings(self, key: str) -> Iterable[str]:
        address = urlsplit(self.endpoint)
        is_exposed = address.scheme == "http" and not is_localhost(address.hostname or "")
        return [f"{key}.endpoint is not https, so the token travels in the clear."] if is_exposed else []

    def _connect(self, meter: Meter) -> Cloud:
        from approver.sources.hetzner.client import Project

        return Project(self, meter)
