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
    Record,
    ReplacedToken,
    Revocation,
)
from approver.model.names import first_label, is_ip, normalise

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

# Each of these makes the key for one value: address("192.0.2.1") is "address 192.0.2.1".
address = "address {}".format
out_of_service = "out-of-service {}".format
terminated = "terminated {}".format
token = "token {}".format
bootstrap_config = "bootstrap-config {}".format
part = "part {}".format
"""The key of a pool or an infrastructure machine, and of the Machines that it completes."""
label = "label {}".format
referrer = "refers-to {}".format
provisional = "provisional {}".format
machine = "machine {}".format
link = "link {}".format
guest = "guest {}".format
node = "node {}".format
claim = "claim {}".format
revoked = "revoked {}".format
egress = "egress {}".format
egress_ip = "egress-ip {}".format
source = "source {}".format
domain = "domain {}".format
node_address = "node-address {}".format


def instance(value: Instance) -> str:
    return f"instance {value.identifier}"


def record(value: Record) -> str:
    return f"record {value.source} {value.key}"


def _domains_of(names: Iterable[str]) -> set[str]:
    return {domain(name.partition(".")[2]) for name in names if "." in name}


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
            values = [*(normalise(value) for _, value in item.addresses), *[item.name] * is_ip(item.name)]
            domains_of_names = _domains_of([item.name, *(value for value in values if not is_ip(value))])
            return {
                node(item.name),
                *map(node_address, values),
                *domains_of_names,
                *[CONTROL_PLANE] * item.is_control_plane,
            }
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
