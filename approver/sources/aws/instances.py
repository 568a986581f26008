"""Turn the output of DescribeInstances into records."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

from approver.errors import InputError
from approver.kube.fields import Json, dig, entries, moment, text
from approver.model.inventory import Family, Item, Record, Role
from approver.model.names import usable
from approver.model.sources import Source
from approver.model.text import show
from approver.sources.aws.settings import AwsSettings
from approver.sources.interface import Export, Items

LEGACY_TAG = "KubernetesCluster"
UNSCOPED_DUMP = Source("aws/dump", Family.AWS, "the EC2 instances in the dump", Role.INSTANCE, polled=True)


def instances_of(page: object) -> list[Json]:
    return [instance for reservation in entries(page, "Reservations") for instance in entries(reservation, "Instances")]


def in_region(instance: Json, entry: AwsSettings) -> bool:
    zone = text(instance, "Placement", "AvailabilityZone")
    return not zone or (zone.startswith(entry.region) and not zone.removeprefix(entry.region)[:1].isdigit())


def in_scope(instance: Json, entry: AwsSettings) -> bool:
    """Compare exactly, whatever the server's filters let through."""
    tags = {text(tag, "Key"): text(tag, "Value") for tag in entries(instance, "Tags")}
    in_cluster = not entry.cluster_name or entry.cluster_tag in tags or tags.get(LEGACY_TAG) == entry.cluster_name
    vpc = text(instance, "VpcId")
    # EC2 drops a terminated instance's VPC. Such a record vouches for nothing, and only shows that its node is gone.
    may_be_in_vpc = entry.vpc_id in (None, vpc) or (not vpc and text(instance, "State", "Name") == "terminated")
    return in_cluster and (entry.tags or {}).items() <= tags.items() and may_be_in_vpc


def records(source: Source, instances: Iterable[Json], domains: Mapping[str, tuple[str, ...]]) -> dict[str, Item]:
    """`domains` gives the DHCP domains of each VPC."""
    found = (_record(source, instance, domains.get(text(instance, "VpcId"), ())) for instance in instances)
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


def _inspect(document: Any) -> list[str] | None:
    if isinstance(document, dict) and "Reservations" in document:
        for instance in instances_of(document):
            moment(instance, "LaunchTime")
        return ["holds only some of the EC2 instances: it has a NextToken."] if document.get("NextToken") else []
    while isinstance(document, list) and document:
        document = document[0]
    if isinstance(document, dict) and document.keys() & {"InstanceId", "Instances"}:
        raise InputError("this is EC2 output that --query has reshaped. Run `aws ec2 describe-instances` without it")
    return None


def _replay(settings: Sequence[AwsSettings], documents: Sequence[Json]) -> dict[Source, Items]:
    by_launch = sorted(
        (instance for d in documents for instance in instances_of(d)), key=lambda i: moment(i, "LaunchTime") or 0
    )
    found = {text(instance, "InstanceId"): instance for instance in by_launch}.values()
    if not settings:
        return {UNSCOPED_DUMP: records(UNSCOPED_DUMP, found, {})}
    covered: dict[Source, Items] = {}
    for entry in settings:
        regional = [instance for instance in found if in_region(instance, entry)]
        # One call covers one region, so of several regions, one with no instance may just not be dumped.
        if regional or len({other.region for other in settings}) == 1:
            covered[entry.source] = records(
                entry.source, (instance for instance in regional if in_scope(instance, entry)), {}
            )
    return covered


EXPORT = Export("add `aws ec2 describe-instances` for EC2", _inspect, _replay)
