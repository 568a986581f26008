"""vSphere VMs. `vms` reads their properties; `session` and `client` call vCenter and load pyvmomi."""

from collections.abc import Iterable

from approver.model.sources import Meter
from approver.sources.interface import Cloud, Inventory, Sweep
from approver.sources.vsphere.settings import VSphereSettings


class VSphere(VSphereSettings):
    def inventories(self) -> Iterable[Inventory]:
        return [Sweep(self.source, self._connect)]

    def _connect(self, meter: Meter) -> Cloud:
        from approver.sources.vsphere.client import VCenter

        return VCenter(self, meter)
