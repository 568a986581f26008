"""Index keys. A decision notes those that it consulted, and a change under one of them wakes it."""

from collections.abc import Iterable

from approver.model.inventory import (
    ApiServerAddresses,
    ApiService,
    BootstrapTokens,
    Egress,
    InfrastructureMachine,
    Instance,
    Item,
    KubeletCA,
    MachinePool,
    Node,
    Place,
    Record,
    ReplacedToken,
    Revocation,
)
from approver.model.names import first_label, normalise

API_SERVICE = "api-service"
API_SERVER = "api-server"
CONTROL_PLANE = "control-plane"
"""The Nodes that have that role's label."""
EGRESS_RANGES = "egress-ranges"
VACANCY = "vacancy"
"""A Node or a claim has gone, which may make room in a node group."""
KUBELET_CA = "kubelet-ca"
ANY_HOST = "any-host"
ANY_MACHINE = "any-machine"


def address(value: str) -> str:
    return f"address {value}"


def instance(value: Instance) -> str:
    return f"instance {value.identifier}"


def record(value: Record) -> str:
    return f"record {value.source} {value.key}"


def out_of_service(name: str) -> str:
    return f"out-of-service {name}"


def terminated(name_or_instance: str) -> str:
    return f"terminated {name_or_instance}"


def token(identifier: str) -> str:
    return f"token {identifier}"


def bootstrap_config(config: tuple[str, str]) -> str:
    return f"bootstrap-config {config}"


def part(place: Place) -> str:
    """Return the key of a pool or an infrastructure machine, and of the Machines that it completes."""
    return f"part {place}"


def label(value: str) -> str:
    return f"label {value}"


def referrer(value: str) -> str:
    return f"refers-to {value}"


def provisional(name: str) -> str:
    return f"provisional {name}"


def machine(object_name: str) -> str:
    return f"machine {object_name}"


def link(node_name: str) -> str:
    return f"link {node_name}"


def guest(label: str) -> str:
    return f"guest {label}"


def node(name: str) -> str:
    return f"node {name}"


def claim(node_name: str) -> str:
    return f"claim {node_name}"


def revoked(node_name: str) -> str:
    return f"revoked {node_name}"


def egress(node_name: str) -> str:
    return f"egress {node_name}"


def egress_ip(ip: str) -> str:
    return f"egress-ip {ip}"


def source(name: str) -> str:
    return f"source {name}"


def domain(value: str) -> str:
    return f"domain {value}"


def _domains_of(names: Iterable[str]) -> set[str]:
    return {domain(name.partition(".")[2]) for name in names if "." in name}


def node_address(value: str) -> str:
    return f"node-address {value}"


def of_record(record: Record, domains: tuple[str, ...]) -> set[str]:
    """Return all the keys under which a record is found."""
    values = (*record.names, *record.aliases, *record.ips, *record.derivable(domains))
    if record.is_terminated:
        return set(map(terminated, (*values, *(identity.identifier for identity in record.identities))))
    if record.is_out_of_service:
        return set(map(out_of_service, values))
    under = {*map(address, values), *map(instance, record.identities), *_domains_of(record.names)}
    under.update(map(label, filter(None, (record.label, record.infrastructure))))
    if record.refers_to:
        under.add(referrer(record.refers_to))
    if record.is_machine:
        under.add(machine(record.object_name))
        under.update(map(provisional, record.expected_names(domains)))
        under.update(map(part, filter(None, (record.infrastructure_at, record.pool_at))))
    if record.link:
        under.add(link(record.link))
    if record.bootstrap_config:
        under.add(bootstrap_config(record.bootstrap_config))
    if record.guest_hostname:
        under.add(guest(first_label(record.guest_hostname)))
    return under


def _of_egress(item: Egress) -> set[str]:
    networks = (network for _, network in item.grants)
    under = {egress_ip(str(net.network_address)) if net.num_addresses == 1 else EGRESS_RANGES for net in networks}
    return under.union(egress(name) for name, _ in item.grants)


_ONE_KEY: dict[type, str] = {ApiService: API_SERVICE, ApiServerAddresses: API_SERVER, KubeletCA: KUBELET_CA}


def of_item(item: Item, domains: tuple[str, ...]) -> set[str]:
    match item:
        case Record():
            return of_record(item, domains)
        case Node():
            addresses = (node_address(normalise(value)) for _, value in item.addresses)
            return {node(item.name), *addresses, *_domains_of([item.name]), *[CONTROL_PLANE] * item.is_control_plane}
        case Egress():
            return _of_egress(item)
        case BootstrapTokens():
            return {bootstrap_config(item.config), *map(token, item.ids)}
        case ReplacedToken():
            return {token(item.identifier)}
        case Revocation():
            return {revoked(item.node)}
        case MachinePool() | InfrastructureMachine():
            return {part(item.place)}
    return {_ONE_KEY[type(item)]}


def is_claim(key: object) -> bool:
    return isinstance(key, str) and key.startswith("claim ")


def claimed_names(consulted: Iterable[object]) -> list[str]:
    """Return the node names whose claims are among a decision's keys."""
    return [str(key).removeprefix("claim ") for key in consulted if is_claim(key)]
