"""Index keys. A decision notes those that it consulted, and a change under one of them wakes it."""

from collections.abc import Iterable

from approver.model.inventory import Instance, Record

API_SERVICE = "api-service"
KUBELET_CA = "kubelet-ca"
ANY_HOST = "any-host"


def address(value: str) -> str:
    return f"address {value}"


def instance(value: Instance) -> str:
    return f"instance {value.identifier}"


def record(value: Record) -> str:
    return f"record {value.source} {value.key}"


def out_of_service(name: str) -> str:
    return f"out-of-service {name}"


def token(identifier: str) -> str:
    return f"token {identifier}"


def bootstrap_config(key: str) -> str:
    return f"bootstrap-config {key}"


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


def egress(node_name: str) -> str:
    return f"egress {node_name}"


def source(name: str) -> str:
    return f"source {name}"


def is_claim(key: object) -> bool:
    return isinstance(key, str) and key.startswith("claim ")


def claimed_names(consulted: Iterable[object]) -> list[str]:
    """Return the node names whose claims are among a decision's keys."""
    return [str(key).removeprefix("claim ") for key in consulted if is_claim(key)]
