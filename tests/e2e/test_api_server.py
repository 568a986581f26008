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


def test_a_weak_proof_waits_if_we_may_not_read_the_endpoints(api, without_endpoints, start, live):
    api.add(make.node("w1", "192.0.2.1"), csr := make.serving("w1", "w1", "192.0.2.1"))
    assert '"resources": ["endpoint' in start(settings=DNS).decided(csr, "wait", "SourceUnavailable")["hint"]
    assert live("doctor", settings=DNS, user="approver").status == 1


def test_doctor_finds_out_whether_a_kubelet_can_label_itself(api, live, cli):
    assert "No kubelet can give itself" in live("doctor", "-v", user="admin").out
    with ControlPlane(crds=(), node_restriction=False) as lax:
        assert "warn A kubelet can give itself" in cli("doctor", "--kubeconfig", lax.kubeconfig("admin")).out
        assert lax.api.items("/api/v1/nodes") == []
