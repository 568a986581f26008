import json
import re
import subprocess

import pytest
import urllib3
import yaml

from lab import objects, pki, tools
from lab.deploy import CHART, DEPLOY
from lab.objects import Objects
from lab.processes import Process, free_port
from lab.servers import tls_server

make = Objects()
STUCK = "csr_approver_node_stuck_seconds"


def test_gauges_are_right_after_a_restart_and_clear_when_someone_else_approves(plane, api, start):
    requests = [make.serving("w1", "192.0.2.9", age=age) for age in (1000, 100)]
    unsigned = make.settled(make.serving("w2", "w2", age=100), "Approved", age=90, signed=False)
    plane.plant([make.node("w1", "192.0.2.9", age=9999), make.machine("w1", "w1"), *requests, unsigned])
    for _ in range(2):
        daemon = start()
        daemon.reaches("csr_approver_pending_csrs", 2, kind="serving", reason="UnknownAddress")
        assert 1000 <= daemon.metric(STUCK, node="w1", kind="serving", reason="UnknownAddress") < 1300
        daemon.reaches("csr_approver_nodes_at_risk", 1)
        assert (daemon.metric("csr_approver_stuck_nodes"), daemon.metric("csr_approver_unissued_csrs")) == (1, 1)
        daemon.stop()
    daemon = start()
    daemon.reaches("csr_approver_stuck_nodes", 1)
    api.delete(unsigned)
    api.approve(requests[1])
    daemon.reaches("csr_approver_stuck_nodes", 0)
    assert (daemon.series(STUCK), daemon.metric("csr_approver_unissued_csrs")) == ([], 0)
    assert daemon.metric("csr_approver_foreign_approvals_total") == 0


def test_junk_names_cannot_grow_the_series_or_the_events(plane, api, start):
    plane.plant(make.bootstrap(f"{n}.localhost") for n in range(300))
    daemon = start()
    daemon.reaches("csr_approver_stuck_nodes", 300)
    daemon.reaches("csr_approver_decisions_total", 300, verdict="deny")
    assert len(daemon.series(STUCK)) == 100
    assert 0 < len(api.events()) < 100


def test_an_approval_by_kube_controller_manager_is_counted_and_doctor_names_the_binding(plane, api, start, live, stack):
    role = "system:certificates.k8s.io:certificatesigningrequests:nodeclient"
    api.add(bypass := objects.binding("kubeadm:node-autoapprove-bootstrap", role, "Group", "system:bootstrappers"))
    stack.callback(api.delete, bypass)
    # Told not to deny, so that the race with the other approver has one outcome.
    daemon = start(settings={"policy": {"deny": False}})
    with plane.signer(approving=True):
        api.add(csr := make.bootstrap("localhost"))
        line = daemon.logged("someone else approved a request that we would deny")
    assert (line["csr"], line["reason"], line["approved_as"]) == (csr["metadata"]["name"], "Localhost", "AutoApproved")
    assert daemon.metric("csr_approver_foreign_approvals_total", reason="Localhost") == 1
    assert "kubectl delete clusterrolebinding kubeadm:node-autoapprove-bootstrap" in live("doctor", user="admin").out
    assert "1 approved, although we would have refused" in live("audit", "--all").out


def test_a_real_prometheus_fires_the_stuck_alert_once_for_two_replicas(plane, api, start, stack, tmp_path):
    plane.plant([make.bootstrap("w1", age=1000), make.bootstrap("w1", age=100), make.bootstrap("localhost")])
    port = stack.enter_context(tls_server(pki.issue(plane.ca, "w2", ["127.0.0.1"]).save(tmp_path / "kubelet")))
    api.add(make.node("w2", "127.0.0.1", port=port))
    settings = {"nodeGroups": [{"name": "edge", "nodes": ["edge-*"], "join": "token", "maxNodes": 5}]}
    replicas = [start("--certificate-interval=1h", settings=settings), start("--dry-run", settings=settings)]
    replicas[0].reaches("csr_approver_kubelet_certificates", 1)
    for replica in replicas:
        replica.reaches("csr_approver_stuck_nodes", 2)
    targets = [{"targets": [f"127.0.0.1:{replica.metrics_port}" for replica in replicas]}]
    config = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [str(DEPLOY / "prometheus-rules.yaml")],
        "scrape_configs": [{"job_name": "any", "static_configs": targets}],
    }
    (tmp_path / "prometheus.yaml").write_text(yaml.dump(config))
    address = f"127.0.0.1:{free_port()}"
    flags = (f"--config.file={tmp_path}/prometheus.yaml", f"--storage.tsdb.path={tmp_path}/data")
    command = [tools.find("prometheus"), *flags, f"--web.listen-address={address}"]
    prometheus = stack.enter_context(Process(command, tmp_path / "prometheus.log"))
    prometheus.wait_until(lambda: "Server is ready" in prometheus.output(), "being ready")

    def query(expression):
        answer = urllib3.request("GET", f"http://{address}/api/v1/query", fields={"query": expression}).json()
        return [series["metric"] for series in answer["data"]["result"]]

    prometheus.wait_until(lambda: len(query("csr_approver_leader")) == 2, "scraping both")
    (alert,) = prometheus.wait_until(lambda: query('ALERTS{alertstate="firing"}'), "firing")
    assert (alert["alertname"], alert["node"], alert["reason"]) == ("CSRApproverNodeStuck", "w1", "NoHost")

    panels = json.loads((CHART / "files/dashboard.json").read_text())["panels"]
    rules = yaml.safe_load((DEPLOY / "prometheus-rules.yaml").read_text())["groups"][0]["rules"]
    for expression in (entry["expr"] for entry in rules + [panel["targets"][0] for panel in panels]):
        query(expression)
        for name in re.findall(r"csr_approver_\w+", expression):
            assert query(name) or name.startswith("csr_approver_cluster_"), name  # Only a fleet has those.
    check = subprocess.run(
        [tools.find("promtool"), "check", "metrics"], input=replicas[0].metrics(), text=True, capture_output=True
    )
    assert (check.returncode, check.stderr) == (0, "")


def test_metrics_over_tls_for_permitted_callers_only(plane, start, tmp_path):
    certificate, key = pki.issue(plane.ca, "metrics", ["127.0.0.1"]).save(tmp_path / "metrics")
    daemon = start("--metrics-auth", "--metrics-cert-file", certificate, "--metrics-key-file", key, user="admin")
    pool = urllib3.HTTPSConnectionPool("127.0.0.1", daemon.metrics_port, ca_certs=str(plane.ca_file))
    tokens = ("", "made-up", plane.tokens["nobody"], plane.tokens["admin"])
    answers = [pool.request("GET", "/metrics", headers={"Authorization": f"Bearer {token}"}) for token in tokens]
    assert [answer.status for answer in answers] == [401, 401, 403, 200]
    assert [b"csr_approver" in answer.data for answer in answers] == [False, False, False, True]
    with pytest.raises(urllib3.exceptions.HTTPError):
        daemon.metrics()
