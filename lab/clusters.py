"""Cluster API's Clusters and their kubeconfig Secrets, as a management cluster holds them."""

import json
from base64 import b64encode
from typing import Any

from lab.objects import Json, crd, plain
from lab.plane import ControlPlane

CRD = crd("cluster.x-k8s.io", "Cluster", "v1beta2", namespaced=True)


def cluster(namespace: str, name: str, **spec: Any) -> Json:
    return plain("cluster.x-k8s.io/v1beta2", "Cluster", name, namespace, spec=spec)


def secret(namespace: str, name: str, workload: ControlPlane, user: str | Json = "approver", server: str = "") -> Json:
    config = json.loads(workload.kubeconfig(user, server).read_text())
    reach = config["clusters"][0]["cluster"]
    del reach["certificate-authority"]
    reach["certificate-authority-data"] = b64encode(workload.ca_file.read_bytes()).decode()
    return plain("v1", "Secret", f"{name}-kubeconfig", namespace, stringData={"value": json.dumps(config)})
