"""Which sources the settings call for. A new source is added here."""

from collections.abc import Callable

from approver.kube.connection import Connection, connect
from approver.model.sources import Meter, Source, unmetered
from approver.settings import Settings
from approver.sources import cluster, egress, kubelet, machines, static
from approver.sources.aws import instances
from approver.sources.cloud import Cloud
from approver.sources.feed import Feed
from approver.sources.vsphere import vms


def feeds(settings: Settings) -> list[Feed]:
    found = [cluster.NODE_FEED, cluster.SERVICE_FEED, *map(machines.feed, settings.machines), *egress.FEEDS]
    return found if settings.kubelet_ca.file else [*found, kubelet.CONFIG_MAP_FEED]


def cloud_sources(settings: Settings) -> list[Source]:
    return [*map(instances.source_of, settings.aws), *map(vms.source_of, settings.vsphere)]


def sources(settings: Settings) -> list[Source]:
    found = [*(feed.source for feed in feeds(settings)), *cloud_sources(settings)]
    if settings.hosts or settings.hosts_file:
        found.append(static.SOURCE)
    return [*found, kubelet.SOURCE] if settings.kubelet_ca.file else found


def clouds(settings: Settings, meter: Callable[[str], Meter] = lambda _: unmetered) -> list[Cloud]:
    """Make the cloud clients, loading only the libraries that they need. None connects before its first sweep."""
    found: list[Cloud] = []
    if settings.aws:
        from approver.sources.aws.client import Ec2

        found += [Ec2(entry, meter(entry.source_name)) for entry in settings.aws]
    if settings.vsphere:
        from approver.sources.vsphere.client import VCenter

        found += [VCenter(entry, meter(entry.source_name)) for entry in settings.vsphere]
    return found


def connection_for(feed: Feed, workload: Connection) -> Connection:
    return connect(str(feed.kubeconfig)) if feed.kubeconfig else workload
