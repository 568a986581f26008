"""`run` on an administrator's computer, in a cluster that has an install."""

from lab.objects import Objects
from lab.release import Release

make = Objects()
VALUES = {"config": {"policy": {"reservedNames": ["w1"]}}}


def test_it_uses_the_installed_settings_and_lease(plane, api, namespace, stack, start):
    stack.enter_context(Release(plane, VALUES, namespace))
    api.add(make.machine("m", "w1"), csr := make.bootstrap("w1"))
    daemon = start(user="admin")
    daemon.decided(csr, "deny", "ReservedName")
    lease = api.get(f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases/csr-approver")
    assert lease["spec"]["holderIdentity"] == daemon.logged("became the leader")["identity"]


def test_it_refuses_to_decide_beside_a_leader(plane, namespace, stack, live, tmp_path):
    release = stack.enter_context(Release(plane, VALUES, namespace))
    stack.enter_context(release.run(tmp_path)).logged("became the leader")
    refused = live("run", settings={}, user="admin")
    assert refused.status == 2
    assert "already runs in this cluster" in refused.err
    assert live("run", "--once", user="admin").status == 0


def test_forecast_shows_a_right_that_the_daemon_lacks(plane, api, namespace, stack, live):
    group = {"name": "g", "nodes": ["w*"], "networks": ["192.0.2.0/24"]}
    stack.enter_context(Release(plane, {"config": {"nodeGroups": [group]}}, namespace))
    api.add(make.node("w1", "192.0.2.7"))
    assert live("forecast", user="admin").status == 0
    role = api.get(f"/apis/rbac.authorization.k8s.io/v1/clusterroles/csr-approver:{namespace}")
    api.patch(role, {"rules": [rule for rule in role["rules"] if rule.get("resourceNames") != ["cluster-info"]]})
    assert "SourceUnavailable" in live("forecast", user="admin").out
