"""The manual's steps, to the letter, on a kubeadm cluster with real kubelets. All else here is what computers do."""

import json
import re
import shutil
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml

from lab import alerts, kubeadm, kubelet, pki, tools
from lab.api import Api
from lab.kubelet import IPS, served_certificate
from lab.objects import Objects, api_endpoints
from lab.plane import ControlPlane
from lab.processes import wait_for
from lab.release import pod_spec, wait_for_the_guard, wait_for_the_head_start
from tests.manual import PAGES_OF_STEPS, Operator, blocks_by_heading
from tests.world import ROOT

make = Objects()
MORE_ADDRESSES = "Nodes with more than one address"
FIRST_INSTALL = ["Install", "Have the kubelets ask", MORE_ADDRESSES, "Check that it worked", "If a node is stuck"]
WITH_THE_GUARD = [
    *("Install", "Let init propose it", "The guard", "Bound credentials", "Add a node", "Change a node's IP"),
    *("Replace a node", "Replace a control-plane node", "Recover a node whose certificate expired"),
    *("Upgrade", "Roll back", "Uninstall"),
]
STOLEN_NODE = ["Install", "Lock out a stolen node", "Restore etcd"]
NEW_CA = ["Install", "Rotate the CA"]
ALL_IS_WELL = "The daemon can do its job. Checks passed"
ASK_WORKER_1 = "kubectl get --raw /api/v1/nodes/worker-1/proxy/healthz"


class Cluster:
    def __init__(self, stack, folder, headings):
        self.plane = plane = stack.enter_context(ControlPlane(crds=()))
        kubeadm.prepare(plane)
        self.signer = plane.signer("--controllers=bootstrap-signer-controller", approving=True)
        self.you, self.folder = stack.enter_context(Operator(plane, folder, headings)), folder
        token, _ = self.you.type(f"{tools.find('kubeadm')} token create --kubeconfig $KUBECONFIG")
        self.shared_token = plane.kubeconfig({"token": token.strip()})
        self._stack, self._kubelets = stack, {}

    def start(self, name, ip, *, home=None, bootstrap=None, **config):
        """Start or restart a kubelet."""
        self.stop(name)
        self._kubelets[name] = self._stack.enter_context(ExitStack())
        config |= {"authentication": {"x509": {"clientCAFile": str(self.plane.ca_file)}}}
        config |= {"authorization": {"mode": "AlwaysAllow"}}
        home, bootstrap = home or self.folder / name, bootstrap or self.shared_token
        return self._kubelets[name].enter_context(kubelet.running(self.plane, name, home, bootstrap, ip, **config))

    def stop(self, name):
        self._kubelets.pop(name, ExitStack()).close()

    def wait_until_ready(self, *names):
        def ready():
            conditions = {
                n["metadata"]["name"]: n["status"].get("conditions", ()) for n in self.plane.api.items("/api/v1/nodes")
            }
            return {
                name for name, all_ in conditions.items() for c in all_ if (c["type"], c["status"]) == ("Ready", "True")
            }

        wait_for(lambda: ready() >= set(names), f"{names} being Ready")

    def label_as_control_plane(self, name):
        self.plane.api.patch(make.node(name), {"metadata": {"labels": {"node-role.kubernetes.io/control-plane": ""}}})

    def fall_silent(self, name, seconds):
        """Do what time and kube-controller-manager would do to a Node whose kubelet has stopped."""
        conditions = make.node(name, ready=False, heartbeat=seconds)["status"]["conditions"]
        self.plane.api.patch(make.node(name), {"status": {"conditions": conditions}}, "/status")
        self.plane.api.patch(make.lease(name, 0), {"spec": make.lease(name, seconds)["spec"]})

    def wait_until_serving(self, name, ip):
        def sans():
            return (served_certificate(self.plane, name, ip) or {}).get("subjectAltName", ())

        self.you.daemon.wait_until(lambda: ("IP Address", ip) in sans(), f"a certificate for {name} at {ip}")
        self.wait_until_ready(name)

    def alerts(self):
        return alerts.would_fire(self.you.daemon.metrics(), self.folder)

    def advised_commands(self, name, reason):
        self.you.daemon.logged("decision", node=name, reason=reason)
        assert "CSRApproverNodeStuck" in self.alerts()
        return re.findall(r"`(.*?)`", self.you.type(f"csr-approver explain node/{name}", status=1)[0])

    def restart_the_api_server(self):
        self.plane.stop_api_server()
        self.plane.start_api_server()


def test_some_journey_follows_every_block():
    assert blocks_by_heading(PAGES_OF_STEPS).keys() == {*FIRST_INSTALL, *WITH_THE_GUARD, *STOLEN_NODE, *NEW_CA}


@pytest.mark.sandboxed
def test_a_first_install_and_a_stuck_node(stack, tmp_path):
    cluster = Cluster(stack, tmp_path, FIRST_INSTALL)
    you, page = cluster.you, (ROOT / "docs/getting-started.md").read_text()
    self_signed, unapproved = re.findall(r"(?m)^\| `(.*?)` \|", page)
    cluster.start("worker-1", IPS[1], serverTLSBootstrap=False)
    cluster.wait_until_ready("worker-1")
    assert self_signed in you.type(ASK_WORKER_1, status=1)[1]
    cluster.start("worker-1", IPS[1])
    wait_for(lambda: unapproved in you.type(ASK_WORKER_1, status=1)[1], "the second error on the page")

    you.follow("Install")
    cluster.wait_until_serving("worker-1", IPS[1])
    assert "Summary: 1 Valid" in you.follow("Have the kubelets ask")[0]
    (tmp_path / "values.yaml").write_text(re.findall(r"(?ms)^```yaml\n(.*?)^```", page.partition(MORE_ADDRESSES)[2])[0])
    you.follow(MORE_ADDRESSES)
    assert "public" in (tmp_path / "config.yaml").read_text()
    health, doctor = you.follow("Check that it worked")
    assert health == "ok"
    assert doctor.startswith(ALL_IS_WELL)

    # This kubelet does not listen at its IP, which looks the same as a firewall.
    wait_for_the_head_start(cluster.plane)
    cluster.start("worker-2", IPS[2], address="127.0.0.1")
    you.daemon.wait_until(lambda: "port 10250" in json.dumps(cluster.plane.api.events()), "an Event")
    audit, explanation = you.follow("If a node is stuck", status=1)
    assert "worker-2" in audit
    assert "The daemon reports" in explanation
    assert "Nothing listens at" in " ".join(explanation.split())
    assert "FAIL worker-2" in you.type("csr-approver doctor", status=1)[0]
    assert f"{IPS[2]} port 10250" in you.follow("If a node is stuck")[0]
    cluster.start("worker-2", IPS[2])
    cluster.wait_until_serving("worker-2", IPS[2])
    you.daemon.reaches("csr_approver_stuck_nodes", 0)
    assert cluster.alerts() == ""
    assert you.is_done


def turn_the_guard_on_and_keep_an_edit(cluster):
    you, file = cluster.you, cluster.folder / "values.yaml"
    you.follow("Let init propose it")
    assert you.left["Let init propose it"][0][0] in you.last_error_output
    values = yaml.safe_load(file.read_text())
    values["config"].setdefault("policy", {})["reservedNetworks"] = ["192.0.2.254/32"]
    file.write_text(yaml.dump(values))
    you.follow("Let init propose it")

    assert you.follow("The guard")[-1].startswith(ALL_IS_WELL)
    wait_for_the_guard(cluster.plane)
    assert "192.0.2.254" in (cluster.folder / "config.yaml").read_text()
    assert pod_spec(cluster.plane, "csr-approver")["containers"][0]["image"].startswith("registry.example.com/")


def add_move_and_replace_a_node(cluster):
    you, plane, home = cluster.you, cluster.plane, cluster.folder / "worker-2"
    (line,) = you.follow("Add a node")
    with kubeadm.joining(plane, line, "worker-2", home, IPS[2]) as join:
        join.wait_until(lambda: "This node has joined the cluster" in join.output(), "joining")
        cluster.wait_until_serving("worker-2", IPS[2])

    cluster.start("worker-2", IPS[3])
    cluster.wait_until_serving("worker-2", IPS[3])
    assert you.follow("Change a node's IP") == ["worker-2 waits for nothing.\nNext:  Nothing to do.\n"]

    cluster.stop("worker-2")
    cluster.fall_silent("worker-2", 60)
    shutil.rmtree(home)
    with kubeadm.joining(plane, line, "worker-2", home, IPS[2]):
        assert cluster.advised_commands("worker-2", "NodeExists")[:1] == you.left["Replace a node"][0]
        you.follow("Replace a node")
        cluster.wait_until_serving("worker-2", IPS[2])


def recover_a_node(cluster):
    heading, you = "Recover a node whose certificate expired", cluster.you
    shutil.rmtree(cluster.folder / "worker-2")
    cluster.fall_silent("worker-2", 365 * 86400)
    assert "has been silent" in you.type("csr-approver explain node/worker-2", status=1)[0]
    you.follow(heading)
    you.start_the_pod()  # The last one saw that Lease renewed a moment ago.
    cluster.start("worker-2", IPS[3], bootstrap=cluster.folder / "bootstrap-kubelet.conf")
    assert cluster.advised_commands("worker-2", "NodeExists")[1:3] == you.left[heading][0]
    assert "Recovered" in you.follow(heading)[-1]
    cluster.wait_until_serving("worker-2", IPS[3])


def replace_the_control_plane_node(cluster):
    """The successor has the same IP. It joins as a worker would, as the lab cannot run a second control plane."""
    cluster.stop("cp-1")
    _, line = cluster.you.follow("Replace a control-plane node")
    with kubeadm.joining(cluster.plane, line, "cp-2", cluster.folder / "cp-2", IPS[0]):
        cluster.you.daemon.logged("decision", node="cp-2", reason="AddressConflict")
        cluster.label_as_control_plane("cp-2")
        cluster.wait_until_serving("cp-2", IPS[0])


@pytest.mark.sandboxed
def test_the_life_of_a_cluster_with_the_guard(stack, tmp_path):
    cluster = Cluster(stack, tmp_path, WITH_THE_GUARD)
    you, plane = cluster.you, cluster.plane
    plane.api.add(api_endpoints(IPS[0]))
    cluster.start("cp-1", IPS[0])
    cluster.start("worker-1", IPS[1])
    cluster.wait_until_ready("cp-1", "worker-1")
    cluster.label_as_control_plane("cp-1")
    you.follow("Install")
    cluster.wait_until_serving("cp-1", IPS[0])
    cluster.wait_until_serving("worker-1", IPS[1])

    turn_the_guard_on_and_keep_an_edit(cluster)
    assert re.fullmatch(r"\w{6}\.\w{16}\n", you.follow("Bound credentials")[0])
    add_move_and_replace_a_node(cluster)
    recover_a_node(cluster)
    replace_the_control_plane_node(cluster)

    # The next release's chart differs from this one in its version.
    (tmp_path / "deploy").unlink()
    shutil.copytree(ROOT / "deploy", tmp_path / "deploy")
    chart = yaml.safe_load((tmp_path / "deploy/chart/Chart.yaml").read_text())
    (tmp_path / "deploy/chart/Chart.yaml").write_text(yaml.dump(chart | {"version": "99.0.0"}))
    assert "Something is wrong" not in you.follow("Upgrade")[-1]
    assert "csr-approver-99.0.0" in you.type("helm list -n csr-approver")[0]
    assert "Something is wrong" not in you.follow("Roll back")[-1]
    assert f"csr-approver-{chart['version']}" in you.type("helm list -n csr-approver")[0]
    wait_for_the_guard(plane)

    you.follow("Uninstall")
    you.close()
    cluster.start("stranger", IPS[2])
    cluster.wait_until_ready("stranger")
    assert you.is_done


@pytest.mark.sandboxed
def test_a_stolen_node_is_locked_out_and_stays_out_after_a_restore(stack, tmp_path):
    cluster = Cluster(stack, tmp_path, STOLEN_NODE)
    you, plane = cluster.you, cluster.plane

    def is_refused():
        stolen = cluster.start("worker-2", IPS[2])
        stolen.wait_until(lambda: "Unable to register node" in stolen.output(), "being refused")
        return not plane.api.exists("/api/v1/nodes/worker-2")

    cluster.start("worker-2", IPS[2])
    cluster.wait_until_ready("worker-2")
    you.follow("Install")
    cluster.wait_until_serving("worker-2", IPS[2])
    plane.back_up_etcd()
    wait_for(lambda: plane.api.exists("/readyz"), "the API server")

    assert "Confirmed: the API server refuses its writes." in you.follow("Lock out a stolen node")[0]
    assert you.daemon.logged("node revoked")["reason"] == "stolen from the branch office"
    assert is_refused()

    plane.restore_etcd()
    assert plane.api.exists("/api/v1/nodes/worker-2")
    assert you.daemon.logged("revocation lifted")["node"] == "worker-2"
    assert "CSRApproverRevocationLifted" in cluster.alerts()
    assert you.follow("Restore etcd")[-1].startswith("The daemon can do its job")
    assert "stolen from the branch office" in you.type("csr-approver revoke --list")[0]
    (tmp_path / "worker-2/kubelet.log").unlink()
    assert is_refused()

    assert "restart" in you.follow("Lock out a stolen node")[0]
    cluster.start("worker-2", IPS[2])
    cluster.wait_until_ready("worker-2")
    assert you.is_done


@pytest.mark.sandboxed
def test_a_node_outlives_the_old_ca(stack, tmp_path):
    cluster = Cluster(stack, tmp_path, NEW_CA)
    you, plane, home, files = cluster.you, cluster.plane, Path("/var/lib/kubelet"), Path("/etc/kubernetes")
    for folder in (home, files):
        folder.mkdir(exist_ok=True)
    (home / "kubeconfig").symlink_to(files / "kubelet.conf")
    (tmp_path / "systemctl").symlink_to(shutil.which("true"))  # The test restarts the kubelet itself.

    def issuer():
        return json.loads(you.type("csr-approver certificates -o json")[0])["items"][0]["issuer"]

    cluster.start("worker-1", IPS[1], home=home)
    cluster.wait_until_ready("worker-1")
    you.follow("Install")
    cluster.wait_until_serving("worker-1", IPS[1])
    old_issuer, old_ca, plane.ca = issuer(), plane.ca, pki.authority()

    cluster.signer.stop()
    plane.use_authority(old_ca, plane.ca)
    cluster.restart_the_api_server()
    plane.signer(approving=True)
    you.follow("Rotate the CA")
    you.type("\n".join(you.next_block("Rotate the CA")))
    cluster.start("worker-1", IPS[1], home=home, bootstrap=files / "bootstrap-kubelet.conf")
    cluster.wait_until_serving("worker-1", IPS[1])
    (table,) = you.follow("Rotate the CA")
    assert issuer() in table
    assert old_issuer not in table

    plane.use_authority(plane.ca)
    cluster.restart_the_api_server()
    plane.api = Api(plane.port, plane.ca_file, plane.tokens["admin"])
    plane.api.delete(make.node("worker-1"))
    cluster.start("worker-1", IPS[1], home=home, bootstrap=files / "bootstrap-kubelet.conf")
    cluster.wait_until_ready("worker-1")
    assert you.type(ASK_WORKER_1)[0] == "ok"
    assert you.is_done
