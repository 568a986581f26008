"""The `proxmox` settings, and the source that they describe."""

import re
from collections.abc import Iterable
from typing import Self

from pydantic import ConfigDict, model_validator

from approver.kube.fields import Json
from approver.model.inventory import Role, canonical_uuid
from approver.model.sources import Source
from approver.sections.values import File, Network, Text, accepts_every_address
from approver.sources.servers import ONE_WAY_TO_TRUST, ServerEntry

_PROVIDER_ID = re.compile(r"proxmox://(?:(?P<region>[^/]*)/(?P<vmid>[0-9]+)|(?P<uuid>[0-9a-fA-F-]{32,36}))")


class Proxmox(ServerEntry):
    client = "approver.sources.proxmox.client:ProxmoxCluster"
    model_config = ConfigDict(
        json_schema_extra=ONE_WAY_TO_TRUST | {"anyOf": [{"required": ["pool"]}, {"required": ["tag"]}]}
    )

    pool: Text | None = None
    tag: Text | None = None
    token_file: File
    """Holds user@realm!id=secret."""
    networks: tuple[Network, ...] = ()
    """The guest agent's IPs count only inside these. Without any, it is not asked."""
    region: Text | None = None
    """The cloud controller's name for this Proxmox cluster. Needed if the nodes run on several."""

    @model_validator(mode="after")
    def _is_scoped(self) -> Self:
        if not (self.pool or self.tag):
            raise ValueError("pool or tag is required")
        return self

    @property
    def source(self) -> Source:
        scope = " and ".join(filter(None, (self.pool and f"in pool {self.pool}", self.tag and f"tagged {self.tag}")))
        return Source(
            "/".join(filter(None, ("proxmox", self.server, self.pool, self.tag and f"tag={self.tag}"))),
            "proxmox",
            f"Proxmox VMs {scope} on {self.server}",
            Role.INSTANCE,
            polled=True,
            guest_reported=True,
            networks=self.networks,
            networks_setting="proxmox.networks",
            instance_of=self._instance_of,
        )

    def _instance_of(self, provider_id: str) -> str | None:
        match = _PROVIDER_ID.fullmatch(provider_id)
        if match is None or match["uuid"]:
            return match and canonical_uuid(match["uuid"].lower())
        return f"{self.region or 'vm'}/{match['vmid']}" if self.region in (None, match["region"]) else None

    @classmethod
    def example_for(cls, provider_id: str) -> Json | None:
        entry = {"server": "pve.example.com:8006", "pool": "k8s", "tokenFile": "/etc/proxmox/token"}
        return entry if provider_id.startswith("proxmox://") else None

    def warnings(self, key: str) -> Iterable[str]:
        return [*super().warnings(key), *accepts_every_address(f"{key}.networks", self.networks)]
