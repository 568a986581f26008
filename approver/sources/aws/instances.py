"""Turn the output of DescribeInstances into records."""

from collections.abc import Iterable, Mapping
from datetime import datetime

from approver.kube.fields import Json, dig, entries, moment, text
from approver.model.inventory import Family, Item, Record
from approver.model.names import usable
from approver.model.sources import Source
from approver.model.text import show
from approver.settings.schema import Aws

LEGACY_TAG = "KubernetesCluster"
UNSCOPED_DUMP = Source("aws/dump", Family.AWS, "the EC2 instances in the dump")


def cluster_tag(entry: Aws) -> str:
    return f"kubernetes.io/cluster/{entry.cluster_name}"


def source_of(entry: Aws) -> Source:
    scope = f"EC2 instances tagged {cluster_tag(entry)} in {entry.region}"
    scope += f" and {entry.vpc_id}" if entry.vpc_id else ""
    scope += f" as {entry.role_arn}" if entry.role_arn else ""
    return Source(entry.source_name, Family.AWS, scope)


def instances_of(page: object) -> list[Json]:
    return [instance for reservation in entries(page, "Reservations") for instance in entries(reservation, "Instances")]


def in_region(instance: Json, entry: Aws) -> bool:
    zone = text(instance, "Placement", "AvailabilityZone")
    return not zone or (zone.startswith(entry.region) and not zone.removeprefix(entry.region)[:1].isdigit())


def in_scope(instance: Json, entry: Aws) -> bool:
    """Compare exactly, whatever the server's filters let through."""
    tags = {text(tag, "Key"): text(tag, "Value") for tag in entries(instance, "Tags")}
    tagged = cluster_tag(entry) in tags or tags.get(LEGACY_TAG) == entry.cluster_name
    return tagged and entry.vpc_id in (None, text(instance, "VpcId"))


def records(source: Source, instances: Iterable[Json], domains: Mapping[str, tuple[str, ...]]) -> dict[str, Item]:
    """`domains` gives the DHCP domains of each VPC."""
    found = (
        _record(source, instance, domains.get(text(instance, "VpcId"), ()))
        for instance in instances
        if text(instance, "State", "Name") != "terminated"
    )
    return {record.key: record for record in found if record.instance}


def _record(source: Source, instance: Json, domains: tuple[str, ...]) -> Record:
    identifier, private_name = text(instance, "InstanceId"), text(instance, "PrivateDnsName")
    names, _ = usable([private_name, identifier, f"{identifier}.{private_name.partition('.')[2]}"])
    aliases, ips = usable(_addresses(instance))
    launched, state = dig(instance, "LaunchTime"), text(instance, "State", "Name")
    return Record(
        family=Family.AWS,
        source=source.name,
        key=identifier,
        label=f"EC2 instance {show(identifier)}",
        provider_id=f"aws:///{text(instance, 'Placement', 'AvailabilityZone')}/{identifier}" if identifier else "",
        names=names,
        aliases=tuple(alias for alias in aliases if alias not in names),
        ips=ips,
        domains=domains,
        status=state,
        active=state == "running",
        started=launched.timestamp() if isinstance(launched, datetime) else moment(instance, "LaunchTime"),
    )


def _addresses(instance: Json) -> list[str]:
    values = [text(instance, key) for key in ("PrivateIpAddress", "PublicIpAddress", "PublicDnsName", "Ipv6Address")]
    for interface in entries(instance, "NetworkInterfaces"):
        if text(interface, "Status") not in ("", "in-use") or text(interface, "Attachment", "Status").startswith("det"):
            continue
        values += [text(entry, "Ipv6Address") for entry in entries(interface, "Ipv6Addresses")]
        for entry in (interface, *entries(interface, "PrivateIpAddresses")):
            values += [text(entry, "PrivateIpAddress"), text(entry, "PrivateDnsName")]
            values += [text(entry, "Association", "PublicIp"), text(entry, "Association", "PublicDnsName")]
    return values
