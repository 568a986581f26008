"""The other approvers' usual command lines, as their Deployments have them."""

import sys
from pathlib import Path

from lab.daemon import Daemon
from lab.objects import Objects
from lab.processes import COMMAND, free_port

make = Objects()
OURS_UNSET = {"CSR_APPROVER_METRICS_BIND_ADDRESS": ""}


def test_cluster_machine_approvers_arguments(plane, api, stack, tmp_path):
    arguments = [
        "--config=/var/run/configmaps/config/config.yaml",
        "-v=2",
        "--logtostderr",
        "--leader-elect=true",
        "--leader-elect-lease-duration=137s",
        "--leader-elect-renew-deadline=107s",
        "--leader-elect-retry-period=26s",
        "--leader-elect-resource-namespace=other",
        "--api-group-version=machine.openshift.io/v1beta1",
        "--api-group-version=cluster.x-k8s.io",
        "--machine-namespace=openshift-machine-api",
        "--max-concurrent-reconciles=10",
        "--disable-status-controller",
    ]
    arguments += [f"--{side}-cluster-kubeconfig={plane.kubeconfig('approver')}" for side in ("management", "workload")]
    port = free_port()
    env = OURS_UNSET | {"METRICS_PORT": str(port), "METRICS_BIND_ADDRESS": "127.0.0.1"}
    (program := tmp_path / "machine-approver").symlink_to(Path(sys.executable).with_name("csr-approver"))
    daemon = stack.enter_context(Daemon(tmp_path / "log", *arguments, env=env, program=[program])).ready()
    daemon.metrics_port = port
    api.add(
        make.machine("a", "w1"), make.machine("b", "w2", cluster="prod"), make.machine("c", "w3", namespace="other")
    )
    api.add(*(requests := [make.bootstrap(name) for name in ("w1", "w2", "w3")]))
    daemon.decided(requests[0], "approve")
    daemon.decided(requests[1], "approve")
    daemon.decided(requests[2], "wait", "NoHost")
    assert (daemon.metric("mapi_current_pending_csr"), daemon.metric("mapi_max_pending_csr")) == (1, 101)
    lease = api.get("/apis/coordination.k8s.io/v1/namespaces/other/leases/cluster-machine-approver-leader")
    assert lease["spec"]["leaseDurationSeconds"] == 137


def test_kubelet_csr_approvers_arguments_and_variables(plane, api, stack, tmp_path):
    metrics, health = free_port(), free_port()
    addresses = f"-metrics-bind-address 127.0.0.1:{metrics} -health-probe-bind-address 127.0.0.1:{health}"
    arguments = f"{addresses} -leader-election -level 0"
    env = {
        "KUBECONFIG": str(plane.kubeconfig("approver")),
        "CSR_APPROVER_LEADER_ELECT_RESOURCE_NAMESPACE": "other",
        "PROVIDER_REGEX": r"^node-\d+",
        "PROVIDER_IP_PREFIXES": "192.0.2.0/24,::/0",
        "MAX_EXPIRATION_SEC": "86400",
        "BYPASS_DNS_RESOLUTION": "T",
        "BYPASS_HOSTNAME_CHECK": "false",
        "IGNORE_NON_SYSTEM_NODE": "1",
        "SKIP_DENY_STEP": "FALSE",
        "ALLOWED_DNS_NAMES": "1",
    }
    daemon = stack.enter_context(Daemon(tmp_path / "log", *arguments.split(), env=env, program=COMMAND))
    daemon.health_port = health
    daemon.ready().logged("became the leader")
    api.add(make.node("node-1"), good := make.serving("node-1", "node-1.corp.example", "192.0.2.1"))
    api.add(long := make.serving("node-1", "node-1", expirationSeconds=86401), client := make.renewal("node-1"))
    daemon.decided(good, "approve", "DNSVerified")
    daemon.decided(long, "deny", "LifetimeTooLong")
    daemon.decided(client, "ignore", "Disabled")
    assert daemon.logged("risky setting")["message"] == "dns.networks accepts every address."
