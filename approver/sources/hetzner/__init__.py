"""Hetzner Cloud servers. `entry` has the settings; `client` calls the API and loads hcloud."""

from collections.abc import Iterable

from approver.model.sources import Meter
from approver.sources.hetzner.settings import HetznerSettings
from approver.sources.interface import Cloud, Inventory, Sweep


class Hetzner(HetznerSettings):
    def inventories(self) -> Iterable[Inventory]:
        return [Sweep(self.source, self._connect, time_limit=300)]

    def _connect(self, meter: Meter) -> Cloud:
        from approver.sources.hetzner.client import Project

        return Project(self, meter)
