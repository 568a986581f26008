"""The API server's own addresses. A worker that got one could pose as the server."""

import json
from collections.abc import Callable, Iterable
from dataclasses import replace
from urllib.parse import urlsplit

from approver import documents
from approver.errors import InputError
from approver.kube.fields import Json, entries, text, texts
from approver.kube.resources import CONFIG_MAPS, Resource
from approver.model.inventory import ApiServerAddresses, ApiService, Family
from approver.model.names import is_ip, usable
from approver.model.sources import Source
from approver.sources.interface import Feed, FieldPath, paths

CLUSTER_INFO = replace(CONFIG_MAPS, namespace="kube-public", name="cluster-info")
KUBEADM_CONFIG = replace(CONFIG_MAPS, namespace="kube-system", name="kubeadm-config")
_MOST_CHARACTERS = 100_000


def _endpoints(obj: Json) -> list[str]:
    lists = (entries(subset, key) for subset in entries(obj, "subsets") for key in ("addresses", "notReadyAddresses"))
    return [text(address, "ip") for addresses in lists for address in addresses]


def _endpoint_slice(obj: Json) -> list[str]:
    return [address for endpoint in entries(obj, "endpoints") for address in texts(endpoint, "addresses")]


def document_in(config_map: Json, key: str) -> Json | None:
    """Raises InputError."""
    content = text(config_map, "data", key)
    if len(content) > _MOST_CHARACTERS:
        raise InputError(f"{key} is over {_MOST_CHARACTERS:,} characters long")
    document = next(iter(documents.parse(content, key)), None)
    if not isinstance(document, dict | None):
        raise InputError(f"{key} is not a mapping")
    return document


def _servers(obj: Json) -> list[str]:
    return [text(entry, "cluster", "server") for entry in entries(document_in(obj, "kubeconfig"), "clusters")]


def _control_plane_endpoint(obj: Json) -> list[str]:
    return [text(document_in(obj, "ClusterConfiguration"), "controlPlaneEndpoint")]


def _host(address: str) -> str:
    """Return the host in a URL, HOST:PORT or bare address. Raises ValueError."""
    return address if is_ip(address) else urlsplit(address if "://" in address else f"//{address}").hostname or ""


def _feed(name: str, resource: Resource, find: Callable[[Json], Iterable[str]], fields: tuple[FieldPath, ...]) -> Feed:
    label = f"the {resource.kind} {resource.namespace}/{resource.name}"

    def read(obj: Json) -> ApiServerAddresses:
        try:
            names, ips = usable(map(_host, find(obj)))
        except (InputError, ValueError):  # The parser's own words could quote a secret in kubeadm's settings.
            return ApiServerAddresses(label, fault="it does not hold valid YAML with a server's address")
        return ApiServerAddresses(label, names + ips, are_endpoints=resource.kind != CONFIG_MAPS.kind)

    return Feed(Source(name, Family.API_SERVER, label), resource, read, fields=fields)


def _in_config_map(
    resource: Resource, key: str, find: Callable[[Json], list[str]], write: Callable[[list[str]], Json]
) -> Feed:
    def only_the_address(obj: Json) -> Json:
        try:
            return obj | {"data": {key: json.dumps(write(find(obj)))}}
        except InputError:
            return obj | {"data": {key: "unreadable"}}

    return replace(_feed(resource.name, resource, find, (("data", key),)), scrub=only_the_address)


_ENDPOINTS = Resource("", "v1", "endpoints", "Endpoints", namespace="default", name="kubernetes")
_SLICE = replace(_ENDPOINTS, group="discovery.k8s.io", plural="endpointslices", kind="EndpointSlice")

FEEDS = (
    _feed("api-endpoints", _ENDPOINTS, _endpoints, paths("subsets.addresses.ip", "subsets.notReadyAddresses.ip")),
    _feed("api-endpointslice", _SLICE, _endpoint_slice, paths("endpoints.addresses")),
    _in_config_map(
        CLUSTER_INFO,
        "kubeconfig",
        _servers,
        lambda servers: {"clusters": [{"cluster": {"server": server}} for server in servers]},
    ),
    _in_config_map(
        KUBEADM_CONFIG,
        "ClusterConfiguration",
        _control_plane_endpoint,
        lambda endpoints: {"controlPlaneEndpoint": endpoints[0]},
    ),
)


def _read_service(obj: Json) -> ApiService:
    _, ips = usable([text(obj, "spec", "clusterIP"), *texts(obj, "spec", "clusterIPs")])
    return ApiService(ips)


SERVICE_FEED = Feed(
    Source(Family.SERVICE.value, Family.SERVICE, "the Service default/kubernetes"),
    Resource("", "v1", "services", "Service", namespace="default", name="kubernetes"),
    _read_service,
    fields=paths("spec.clusterIP", "spec.clusterIPs"),
)
