"""The registry. A new source is one line here: its key in the settings, and the model of its entries."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

from pydantic import field_validator

from approver.sections.base import Section
from approver.sources.admitted import AdmittedHosts
from approver.sources.aws import Aws
from approver.sources.hetzner import Hetzner
from approver.sources.interface import Entry, Export, Inventory, Sweep
from approver.sources.machines import DEFAULT_API, MachineApi
from approver.sources.plugins import Plugins
from approver.sources.proxmox import Proxmox
from approver.sources.resources import CustomResources
from approver.sources.static import HostLists
from approver.sources.vsphere import VSphere


class Registry(Section):
    machines: tuple[MachineApi, ...] = (MachineApi(api=DEFAULT_API),)
    aws: tuple[Aws, ...] = ()
    vsphere: tuple[VSphere, ...] = ()
    proxmox: tuple[Proxmox, ...] = ()
    hetzner: tuple[Hetzner, ...] = ()
    resources: tuple[CustomResources, ...] = ()

    @field_validator("*")
    @classmethod
    def _distinct(cls, value: Any) -> Any:
        entries = [entry for entry in value if isinstance(entry, Entry)] if isinstance(value, tuple) else []
        seen = [inventory.source.name for entry in entries for inventory in entry.inventories()]
        for name in seen:
            if seen.count(name) > 1:
                raise ValueError(f"two entries have the same scope, {name}")
        return value


def exports() -> dict[str, Export]:
    """Return the foreign formats that -f reads, by their source's key in the settings."""
    models = {key: get_args(field.annotation)[0] for key, field in Registry.model_fields.items()}
    return {key: model.export for key, model in models.items() if model.export}


class Inventories(Plugins, AdmittedHosts, HostLists, Registry):
    """Every setting that names a source of hosts."""

    def entries(self) -> Iterator[tuple[str, Entry]]:
        for key in Registry.model_fields:
            yield from ((f"{key}[{position}]", entry) for position, entry in enumerate(getattr(self, key)))

    def inventories(self) -> list[Inventory]:
        own = [inventory for _, entry in self.entries() for inventory in entry.inventories()]
        return [*own, *self.host_lists(), *self.admitted_hosts(), *self.plugin_sweeps()]

    def sending_files(self) -> list[str]:
        """Name the sources that would send what is in a local file to a server that the settings choose."""
        with_files = (entry for _, entry in self.entries() if any(isinstance(value, Path) for _, value in entry))
        sweeps = (one for entry in with_files for one in entry.inventories() if isinstance(one, Sweep))
        return [sweep.source.name for sweep in (*sweeps, *self.plugin_sweeps())]

    def source_warnings(self) -> Iterator[str]:
        for key, entry in self.entries():
            yield from entry.warnings(key)
        yield from self.host_warnings()
