import pytest
from hypothesis import given
from hypothesis import strategies as st

from approver.commands.revoke import holdings
from approver.errors import ApproverError
from approver.kube import revoked
from approver.model.inventory import Revocation
from lab import objects


def test_the_stored_format():
    stored = objects.revoked("w1", "w2")
    listed = {name: Revocation(name, "2026-01-15T11:00:00Z", "alice", "stolen") for name in ("w1", "w2")}
    assert revoked.read(stored) == listed
    assert revoked.policy_spec(listed)["matchConditions"] == stored["spec"]["matchConditions"]


@given(st.text(), st.text() | st.just('"]\n"system:node:cp-1", // in ['))
def test_no_text_about_a_name_is_lost_or_becomes_a_name(by, reason):
    listed = {"w1": Revocation("w1", "then", by, reason), "w2": Revocation("w2")}
    assert revoked.read({"spec": revoked.policy_spec(listed)}) == listed


def test_names_and_comments_that_were_added_by_hand_are_kept():
    expression = 'request.userInfo.username in ["system:node:a",\n// sold\n"system:node:b"]'
    policy = {"spec": {"matchConditions": [{"expression": expression}]}}
    assert revoked.read(policy) == {"a": Revocation("a"), "b": Revocation("b", reason="sold")}


def test_5000_names_fit_each_with_a_story_of_its_own_but_not_with_an_essay():
    def listed(reason):
        names = (f"ip-10-0-{n // 250}-{n % 250}.ap-southeast-2.compute.internal" for n in range(5000))
        return {name: Revocation(name, "2026-01-15T11:00:00Z", "kubernetes-admin", reason + name) for name in names}

    spec = revoked.policy_spec(listed("Sold after the lease ran out, see the ticket on "))
    assert len(revoked.read({"spec": spec})) == 5000
    assert max(len(condition["expression"]) for condition in spec["matchConditions"]) < 100_000
    with pytest.raises(ApproverError, match="more than the API server can store"):
        revoked.policy_spec(listed("x" * 400))


def test_every_way_in_which_a_pod_names_a_secret():
    spec = {
        "imagePullSecrets": [{"name": "pull"}],
        "initContainers": [
            {"name": "i", "envFrom": [{"secretRef": {"name": "all"}}, {"configMapRef": {"name": "no"}}]}
        ],
        "containers": [{"name": "c", "env": [{"name": "A", "valueFrom": {"secretKeyRef": {"name": "one"}}}]}],
        "volumes": [
            {"name": "secret", "secret": {"secretName": "mounted"}},
            {"name": "b", "projected": {"sources": [{"secret": {"name": "projected"}}]}},
            {"name": "c", "csi": {"nodePublishSecretRef": {"name": "driver"}}},
            {"name": "d", "azureFile": {"secretName": "share"}},
        ],
    }
    found = holdings.secrets([objects.plain("v1", "Pod", "p", "ns", spec=spec)])
    assert found == {f"ns/{name}" for name in ("pull", "all", "one", "mounted", "projected", "driver", "share")}
