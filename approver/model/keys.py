"""Index keys. A decision notes those that it consulted, and a change under one of them wakes it."""

from approver.model.inventory import Instance

API_SERVICE = "api-service"
KUBELET_CA = "kubelet-ca"


def address(value: str) -> str:
    return f"address {value}"


def instance(value: Instance) -> str:
    return f"instance {value.identifier}"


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
