"""Where the real scheduler puts the pods, and whether they let a node be drained."""

from lab import objects
from lab.api import RefusedError
from lab.objects import Objects
from lab.plane import ControlPlane
from lab.processes import wait_for
from lab.release import Release

make = Objects()
NO_NETWORK = [
    {"key": f"node.kubernetes.io/{key}", "effect": "NoSchedule"} for key in ("not-ready", "network-unavailable")
]


def add_node(api, name, taints):
    api.add(node := make.node(name))
    api.patch(node, {"metadata": {"labels": {"kubernetes.io/hostname": name}}, "spec": {"taints": taints}})
    room = {"cpu": "4", "memory": "8Gi", "pods": "10"}
    api.patch(node, {"status": {"capacity": room, "allocatable": room}}, "/status")


def scheduled_pods(api, namespace):
    def both():
        pods = api.items(f"/api/v1/namespaces/{namespace}/pods")
        return pods if sum("nodeName" in pod["spec"] for pod in pods) == 2 else None

    return wait_for(both, "two scheduled pods")


def is_evicted(api, pod):
    name, namespace = pod["metadata"]["name"], pod["metadata"]["namespace"]
    try:
        api.send(
            "POST",
            f"/api/v1/namespaces/{namespace}/pods/{name}/eviction",
            objects.plain("policy/v1", "Eviction", name, namespace),
        )
    except RefusedError:
        return False
    return True


def test_pods_go_only_where_they_can_run_and_unready_ones_block_no_drain(stack):
    plane = stack.enter_context(ControlPlane(crds=()))
    api = plane.api
    plane.run_pods()
    add_node(api, "ready", None)
    add_node(api, "new", NO_NETWORK)
    Release(plane, {"hostNetwork": True}, "early")
    assert {pod["spec"]["nodeName"] for pod in scheduled_pods(api, "early")} == {"ready", "new"}

    Release(plane, {}, "usual")
    Release(plane, {"podDisruptionBudget": {"unhealthyPodEvictionPolicy": "IfHealthyBudget"}}, "strict")
    for namespace, may_go in (("usual", True), ("strict", False)):
        pods = scheduled_pods(api, namespace)
        assert {pod["spec"]["nodeName"] for pod in pods} == {"ready"}
        for pod in pods:
            api.patch(pod, {"status": {"phase": "Running"}}, "/status")
        # This is what the disruption controller writes while neither pod is ready.
        budget = api.get(f"/apis/policy/v1/namespaces/{namespace}/poddisruptionbudgets/csr-approver")
        status = {
            "observedGeneration": 1,
            "currentHealthy": 0,
            "desiredHealthy": 1,
            "disruptionsAllowed": 0,
            "expectedPods": 2,
        }
        api.patch(budget, {"status": status}, "/status")
        assert [is_evicted(api, pod) for pod in pods] == [may_go] * 2
