"""`doctor` sees what is coming, and what is not in force."""

import json

import pytest

from lab import pki
from lab.objects import Objects, binding, plain
from lab.processes import wait_for
from lab.release import Release

make = Objects()
GUARDED = {"guard": {"enabled": True}}


@pytest.fixture
def doctor(plane, cli):
    def doctor(*flags, user="admin"):
        result = cli("doctor", "-o", "json", *flags, "--kubeconfig", plane.kubeconfig(user))
        return "\n".join(f"{item['status']} {item['message']}" for item in json.loads(result.out)["items"])

    return doctor


def test_a_rollout_that_leaves_old_pods_deciding_fails(plane, api, namespace, stack, doctor):
    stack.enter_context(Release(plane, {}, namespace))
    api.patch(
        plain("apps/v1", "Deployment", "csr-approver", namespace),
        {"status": {"replicas": 3, "updatedReplicas": 1}},
        "/status",
    )
    assert "fail The rollout is not finished: 2 old pods" in doctor()


def test_a_ca_with_under_90_days_left_is_a_warning(api, doctor):
    assert "ok The cluster's CA expires" in doctor()
    api.add(plain("v1", "ConfigMap", "kube-root-ca.crt", "kube-public", data={"ca.crt": pki.authority(days=89).pem}))
    assert "warn The cluster's CA expires" in doctor()


def test_a_group_at_nine_tenths_is_a_warning_and_a_metric(api, save, doctor, start):
    settings = {"nodeGroups": [{"name": "g", "nodes": ["w*"], "join": "any", "maxNodes": 10}]}
    api.add(*(make.node(f"w{number}") for number in range(9)))
    assert "warn The node group g has 9 Nodes" in doctor("--config", save(settings, "config.yaml"))
    daemon = start(settings=settings)
    assert daemon.metric("csr_approver_group_used_ratio", group="g") == 0.9
    assert daemon.metric("csr_approver_ca_expiry_timestamp_seconds") > 0


def test_the_guard_is_not_called_effective_on_k3s(plane, api, namespace, stack, doctor):
    stack.enter_context(Release(plane, GUARDED, namespace))
    assert doctor().count("ok Guarded") == 1
    (node := make.node("w1"))["status"]["nodeInfo"] = {"kubeletVersion": "v1.34.1+k3s1"}
    api.add(node)
    assert "fail Open: no guard or bound token holds, as k3s" in doctor()
    assert "Guarded" not in doctor()


def test_nor_where_everyone_may_do_everything(plane, api, namespace, stack, doctor):
    stack.enter_context(Release(plane, GUARDED, namespace))
    api.add(everything := binding("everything", "cluster-admin", "User", "csr-approver-doctor"))
    stack.callback(api.delete, everything)
    wait_for(lambda: "lets every user do everything" in doctor(), "doctor to notice")


def test_a_check_that_could_not_be_made_is_no_pass(plane, cli, doctor):
    assert "unchecked Could not check whether a kubelet can label itself" in doctor(user="approver")
    assert cli("doctor", "--kubeconfig", plane.kubeconfig("approver")).status == 1
