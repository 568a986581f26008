"""The registry. A new source is one line here: its key in the settings, and the model of its entries."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

from pydantic import field_validator

from approver.kube.fields import Json
from approver.model.inventory import Role
from approver.sections.base import Section
from approver.sources.admitted import AdmittedHosts
from approver.sources.aws import Aws
from approver.sources.hetzner.settings import Hetzner
from approver.sources.interface import Entry, Export, Inventory, Sweep
from approver.sources.machines.entry import DEFAULT_API, MachineApi
from approver.sources.plugins import Plugins
from approver.sources.proxmox.settings import Proxmox
from approver.sources.resources import CustomResources
from approver.sources.static import HostLists
from approver.sources.vsphere.settings import VSphere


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
        if not (isinstance(value, tuple) and all(isinstance(entry, Entry) for entry in value)):
            return value
        entries = tuple(entry.numbered(value[:position]) for position, entry in enumerate(value))
        seen = [inventory.source.name for entry in entries for inventory in entry.inventories()]
        for name in seen:
            if seen.count(name) > 1:
                raise ValueError(f"two entries have the same scope, {name}")
        return entries


_MODELS = {key: get_args(field.annotation)[0] for key, field in Registry.model_fields.items()}
_GUEST_PLATFORMS = tuple(model.guest_platform for model in _MODELS.values() if model.guest_platform)


def _knowing_platforms(inventory: Inventory) -> Inventory:
    if inventory.source.role is not Role.MACHINE:
        return inventory
    return replace(inventory, source=replace(inventory.source, guest_platforms=_GUEST_PLATFORMS))


def exports() -> dict[str, Export]:
    """Return the foreign formats that -f reads, by their source's key in the settings."""
    return {key: model.export for key, model in _MODELS.items() if model.export}


def examples_for(provider_id: str) -> dict[str, Json]:
    """Return an example entry for the platform that a provider ID names, under its key in the settings."""
    return {key: entry for key, model in _MODELS.items() if (entry := model.example_for(provider_id))}


class Inventories(Plugins, AdmittedHosts, HostLists, Registry):
    """Every setting that names a source of hosts."""

    def entries(self) -> Iterator[tuple[str, Entry]]:
        for key in Registry.model_fields:
            yield from ((f"{key}[{position}]", entry) for position, entry in enumerate(getattr(self, key)))

    def inventories(self) -> list[Inventory]:
        own = [_knowing_platforms(inventory) for _, entry in self.entries() for inventory in entry.inventories()]
        return [*own, *self.host_lists(), *self.admitted_hosts(), *self.plugin_sweeps()]

    def sending_files(self) -> list[str]:
        """Name the sources that would send what is in a local file to a server that the settings choose."""
        with_files = (entry for _, entry in self.entries() if any(isinstance(value, Path) for _, value in entry))
        sweeps = (
            inventory for entry in with_files for inventory in entry.inventories() if isinstance(inventory, Sweep)
        )
        return [sweep.source.name for sweep in (*sweeps, *self.plugin_sweeps())]

    def source_warnings(self) -> Iterator[str]:
        for key, entry in self.entries():
            yield from entry.warnings(key)
        yield from self.host_warnings()
