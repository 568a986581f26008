import pytest

from lab.deploy import render


def policies_in_force(values, *flags):
    objects = render(values, *flags)
    policies = {obj["metadata"]["name"] for obj in objects if obj["kind"] == "ValidatingAdmissionPolicy"}
    bound = {obj["spec"]["policyName"] for obj in objects if obj["kind"] == "ValidatingAdmissionPolicyBinding"}
    assert bound - policies == {name for name in bound if name.endswith(".turned-off")}
    return policies & bound


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ({}, {"csr-approver.head-start"}),
        ({"headStart": None}, {"csr-approver.head-start"}),
        ({"headStart": False}, set()),
        ({"dryRun": True}, set()),
        ({"config": {"nodeClientCert": {"disabled": True}}}, set()),
        ({"guard": {"enabled": True}}, {"csr-approver", "csr-approver.head-start"}),
    ],
)
def test_the_head_start_is_on_unless_nothing_answers_joins(values, expected):
    assert policies_in_force(values) == expected


def test_the_chart_installs_before_kubernetes_1_30():
    assert policies_in_force({}, "--kube-version=1.29.0") == set()
