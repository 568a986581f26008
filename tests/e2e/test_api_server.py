"""The API server's addresses, with rights that may be missing, and a label that a kubelet may give itself."""

import pytest

from lab.objects import Objects
from lab.plane import APPROVER_ROLE, ControlPlane

make = Objects()
DNS = {"machines": [], "dns": {"namePattern": "w1", "networks": ["192.0.2.0/24"], "resolve": False}}


@pytest.fixture
def without_endpoints(api):
    rules = [
        rule | {"resources": [r for r in rule["resources"] if "endpoint" not in r]} for rule in APPROVER_ROLE["rules"]
    ]
    api.patch(APPROVER_ROLE, {"rules": rules})
    yield
    api.patch(APPROVER_ROLE, {"rules": APPROVER_ROLE["rules"]})


def test_an_install_that_may_not_read_the_endpoints_goes_on_and_doctor_warns(api, without_endpoints, start, live):
    api.add(make.node("w1", "192.0.2.1"), csr := make.serving("w1", "w1", "192.0.2.1"))
    daemon = start(settings=DNS)
    daemon.decided(csr, "approve")
    daemon.logged("source left out", source="api-endpoints")
    assert set(daemon.series("csr_approver_source_up")) == {1}
    report = live("doctor", "-v", settings=DNS, user="approver")
    assert (report.status, "warn The daemon goes on without the Endpoints" in report.out) == (0, True), report.out


def test_doctor_finds_out_whether_a_kubelet_can_label_itself(api, live, cli):
    assert "No kubelet can give itself" in live("doctor", "-v", user="admin").out
    with ControlPlane(crds=(), node_restriction=False) as lax:
        assert "warn A kubelet can give itself" in cli("doctor", "--kubeconfig", lax.kubeconfig("admin")).out
        assert lax.api.items("/api/v1/nodes") == []
