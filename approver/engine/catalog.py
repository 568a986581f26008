"""Which inventories the settings call for."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from approver.model.sources import Meter, Source, unmetered
from approver.settings import Settings
from approver.sources.cluster import egress, kubelet_ca, nodes, service
from approver.sources.interface import Cloud, Feed, Inventory, Sweep

if TYPE_CHECKING:
    from approver.kube.client import Client


def inventories(settings: Settings) -> list[Inventory]:
    facts = [nodes.FEED, service.FEED, *egress.FEEDS, kubelet_ca.inventory(settings.kubelet_ca.file)]
    return [*facts, *settings.inventories()]


def sources(settings: Settings) -> list[Source]:
    return [inventory.source for inventory in inventories(settings)]


def feeds(settings: Settings) -> list[Feed]:
    return [inventory for inventory in inventories(settings) if isinstance(inventory, Feed)]


def sweeps(settings: Settings) -> list[Sweep]:
    return [inventory for inventory in inventories(settings) if isinstance(inventory, Sweep)]


def cloud_sources(settings: Settings) -> list[Source]:
    return [sweep.source for sweep in sweeps(settings)]


def clouds(settings: Settings, meter: Callable[[str], Meter] = lambda _: unmetered) -> list[Cloud]:
    """Make the cloud clients, loading only the libraries that they need. None connects before its first sweep."""
    return [sweep.connect(meter(sweep.source.name)) for sweep in sweeps(settings)]


def connection_for(feed: Feed, workload: "Client") -> "Client":
    """Return a client for the cluster that holds a feed's objects. Raises InputError."""
    from approver.kube.client import connect

    return connect(str(feed.kubeconfig)) if feed.kubeconfig else workload
