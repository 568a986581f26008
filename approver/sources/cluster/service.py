"""The address of the cluster's API Service, which no node may have."""

from approver.kube.fields import Json, text, texts
from approver.kube.resources import Resource
from approver.model.inventory import ApiService, Family
from approver.model.names import usable
from approver.model.sources import Source
from approver.sources.interface import Feed, paths


def _read_service(obj: Json) -> ApiService:
    _, ips = usable([text(obj, "spec", "clusterIP"), *texts(obj, "spec", "clusterIPs")])
    return ApiService(ips)


FEED = Feed(
    Source(Family.SERVICE.value, Family.SERVICE, "the Service default/kubernetes"),
    Resource("", "v1", "services", "Service", namespace="default", name="kubernetes"),
    _read_service,
    fields=paths("spec.clusterIP", "spec.clusterIPs"),
)
