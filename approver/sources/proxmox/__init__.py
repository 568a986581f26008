"""Proxmox VE virtual machines. `entry` has the settings; `client` calls the API and loads proxmoxer."""

from collections.abc import Iterable

from approver.model.sources import Meter
from approver.sources.interface import Cloud, Inventory, Sweep
from approver.sources.proxmox.settings import ProxmoxSettings


class Proxmox(ProxmoxSettings):
    def inventories(self) -> Iterable[Inventory]:
        return [Sweep(self.source, self._connect)]

    def _connect(self, meter: Meter) -> Cloud:
        from approver.sources.proxmox.client import ProxmoxCluster

        return ProxmoxCluster(self, meter)
