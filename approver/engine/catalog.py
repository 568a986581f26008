"""Which inventories the settings call for."""

from dataclasses import replace
from typing import TYPE_CHECKING

from approver.kube.access import rule_for
from approver.kube.limits import MOST_OBJECTS
from approver.model.inventory import HAND_WRITTEN, Family, Role
from approver.model.sources import Source
from approver.settings.schema import Settings
from approver.sources.cluster import api_server, egress, kubelet_ca, nodes, revoked
from approver.sources.interface import Feed, Inventory, Sweep

if TYPE_CHECKING:
    from approver.kube.client import Client

_BESIDE_MACHINES = (Family.TOKENS, Family.POOLS, Family.INFRASTRUCTURE)


def inventories(settings: Settings) -> list[Inventory]:
    facts: list[Inventory] = [nodes.FEED, api_server.SERVICE_FEED, revoked.FEED, *egress.FEEDS, *api_server.FEEDS]
    # With a CA of its choice, a workload cluster could have us dial any address from inside the management cluster.
    if not settings.workload_cluster:
        facts.append(kubelet_ca.inventory(settings.kubelet_ca.file))
    found = [
        *facts,
        *(replace(inventory, source=ignoring(inventory.source, settings)) for inventory in settings.inventories()),
    ]
    return list(map(_with_its_rule, map(_limited, found) if settings.workload_cluster else found))


def _with_its_rule(inventory: Inventory) -> Inventory:
    if not isinstance(inventory, Feed):
        return inventory
    rule = str(rule_for(inventory.resource, "list", "watch"))
    return replace(inventory, source=replace(inventory.source, rbac_rule=rule))


def is_in_management_cluster(inventory: Inventory) -> bool:
    return inventory.source.role is Role.MACHINE or inventory.source.family in _BESIDE_MACHINES


def _limited(inventory: Inventory) -> Inventory:
    if not isinstance(inventory, Feed) or is_in_management_cluster(inventory):
        return inventory
    return replace(inventory, resource=replace(inventory.resource, most=MOST_OBJECTS), is_limited=True)


def ignoring(source: Source, settings: Settings) -> Source:
    """Apply policy.ignoreNetworks. What the operator lists by hand counts there too."""
    return source if source.family in HAND_WRITTEN else replace(source, ignored=settings.policy.ignore_networks)


def sources(settings: Settings) -> list[Source]:
    return [inventory.source for inventory in inventories(settings)]


def feeds(settings: Settings) -> list[Feed]:
    return [inventory for inventory in inventories(settings) if isinstance(inventory, Feed)]


def cloud_sources(settings: Settings) -> list[Source]:
    return [inventory.source for inventory in inventories(settings) if isinstance(inventory, Sweep)]


def connection_for(feed: Feed, workload: "Client") -> "Client":
    """Return a client for the cluster that holds a feed's objects. Raises InputError."""
    from approver.kube.client import connect

    return connect(str(feed.kubeconfig)) if feed.kubeconfig else workload
