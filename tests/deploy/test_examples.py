"""Every example of the chart, on a real API server."""

import subprocess

import yaml

from lab import objects, tools
from lab.deploy import CHART, helm
from lab.plane import ControlPlane
from tests.manual import blocks_by_heading, shell
from tests.shapes import Network, node, request_of
from tests.world import ROOT

NAMESPACES = ("csr-approver", "openshift-machine-api", "openshift-cloud-credential-operator", "team-a", "team-b")
OF_OPERATORS = [
    objects.crd("monitoring.coreos.com", "ServiceMonitor", "v1", namespaced=True),
    objects.crd("monitoring.coreos.com", "PrometheusRule", "v1", namespaced=True),
    objects.crd("cloudcredential.openshift.io", "CredentialsRequest", "v1", namespaced=True),
]


def test_a_real_api_server_accepts_each_with_its_network_policy(tmp_path):
    examples = sorted(CHART.glob("examples/*.yaml"))
    with ControlPlane(OF_OPERATORS) as plane:
        kubectl = [tools.find("kubectl"), "--kubeconfig", plane.kubeconfig("admin"), "--cache-dir", tmp_path]
        plane.api.add(
            *(
                objects.plain("v1", "Namespace", name)
                for name in NAMESPACES
                if not plane.api.exists(f"/api/v1/namespaces/{name}")
            )
        )
        refusals = {}
        for example in examples:
            flags = ("--namespace=csr-approver", "--values", example, "--set=networkPolicy.enabled=true")
            text = helm("template", "csr-approver", CHART, *flags)
            command = [*kubectl, "create", "--dry-run=server", "--validate=strict", "-f", "-"]
            refusals[example.stem] = subprocess.run(command, input=text, capture_output=True, text=True).stderr
    assert refusals == {example.stem: "" for example in examples}


def test_the_example_for_talos_keeps_the_handshake_on():
    config = yaml.safe_load((CHART / "examples/talos.yaml").read_text())["config"]
    worker = node("talos-abc", "10.0.0.11", "talos-abc")
    assert Network(["10.0.0.11"]).decide(request_of(worker), worker, **config).reason == "HandshakeVerified"


def test_the_manifests_for_talos_start_with_their_namespace_and_stay_in_it(plane, tmp_path):
    (tmp_path / "deploy").symlink_to(ROOT / "deploy")
    ((block,),) = blocks_by_heading([ROOT / "docs/talos.md"]).values()
    assert shell("\n".join(block), tmp_path, plane.kubeconfig("admin")).stderr == ""
    first, *others = filter(None, yaml.safe_load_all((tmp_path / "csr-approver.yaml").read_text()))
    assert (first["kind"], first["metadata"]["name"]) == ("Namespace", "csr-approver")
    assert {obj["metadata"].get("namespace") for obj in others} == {None, "csr-approver"}
