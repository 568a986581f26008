"""Short lives: what the chart renders and refuses, and what a real kubelet then gets."""

import ssl
import subprocess

import pytest

from lab import kubelet, tools
from lab.api import CSRS, path_of
from lab.daemon import run_command
from lab.deploy import CHART, render
from lab.kubelet import NODE_IP, served_certificate
from lab.objects import Objects
from lab.plane import ControlPlane
from lab.processes import isolated_environment, wait_for
from lab.release import Release

make = Objects()
GROUP = "admissionregistration.k8s.io"


def policies(values, *versions):
    flags = [f"--api-versions={GROUP}/{version}/MutatingAdmissionPolicy" for version in versions]
    return [obj for obj in render(values, *flags) if obj["kind"].startswith("Mutating")]


@pytest.mark.parametrize(("served", "used"), [(["v1beta1"], "v1beta1"), (["v1", "v1beta1"], "v1")])
def test_it_uses_the_servers_version(served, used):
    rendered = policies({"certificates": {"clientLifetime": "1d1.5h"}}, *served)
    assert [obj["apiVersion"] for obj in rendered] == [f"{GROUP}/{used}"] * 2
    assert "value: 91800}" in rendered[0]["spec"]["mutations"][0]["jsonPatch"]["expression"]


@pytest.mark.parametrize(
    ("lifetime", "values", "versions", "error"),
    [
        ("599s", {}, ["v1"], "10m or more"),
        ("0", {}, ["v1"], "10m or more"),
        ("368d", {}, ["v1"], "above config.policy.maxLifetime"),
        ("25h", {"config": {"policy": {"maxLifetime": "1d"}}}, ["v1"], "above config.policy.maxLifetime"),
        (
            "24h",
            {"fleet": {"enabled": True, "allNamespaces": True}},
            ["v1"],
            "A fleet cannot use certificates.servingLifetime",
        ),
        ("24h", {}, [], "feature-gates=MutatingAdmissionPolicy=true.*--cluster-signing-duration"),
        ("soon", {}, ["v1"], "servingLifetime"),
    ],
)
def test_what_cannot_work_is_refused(lifetime, values, versions, error):
    with pytest.raises(RuntimeError, match=error):
        policies(values | {"certificates": {"servingLifetime": lifetime}}, *versions)


@pytest.mark.parametrize(
    ("program", "version", "flags", "is_refused"),
    [
        ("helm-4.1.0", "v1", ["--is-upgrade"], True),
        ("helm-4.1.0", "v1beta1", ["--is-upgrade"], False),
        ("helm-4.1.0", "v1", [], False),
        ("helm", "v1", ["--is-upgrade"], False),
    ],
)
def test_an_upgrade_is_refused_by_a_helm_that_would_prune_the_policy(program, version, flags, is_refused):
    command = [tools.find(program), "template", CHART, "--set=certificates.servingLifetime=24h", *flags]
    command.append(f"--api-versions={GROUP}/{version}/MutatingAdmissionPolicy")
    done = subprocess.run(command, capture_output=True, text=True, env=isolated_environment())
    assert bool(done.returncode) == is_refused, done.stderr
    assert ("Use Helm 4.1.1 or later" in done.stderr) == is_refused


@pytest.mark.sandboxed
def test_a_real_kubelet_gets_a_short_certificate_and_doctor_says_so(stack, tmp_path):
    plane = stack.enter_context(ControlPlane(crds=(), mutating_policies=True))
    plane.signer()
    group = {"name": "w", "nodes": ["w*"], "networks": [f"{NODE_IP}/32"], "join": "any", "maxNodes": 1}
    values = {
        "certificates": {"servingLifetime": "10m"},
        "config": {"nodeGroups": [group], "policy": {"maxLifetime": "1d"}},
    }
    stack.enter_context(Release(plane, values).run(tmp_path))

    def asked(csr):
        headers = [("Impersonate-User", "system:node:w1"), ("Impersonate-Group", "system:nodes")]
        return plane.api.send("POST", f"{CSRS}?dryRun=All", csr, headers).decode()

    wait_for(lambda: '"expirationSeconds":600' in asked(make.serving("w1", "w1")), "the policy")
    assert '"expirationSeconds":600' in asked(make.serving("w1", "w1", expirationSeconds=7200))
    assert '"expirationSeconds":' not in asked(make.renewal("w1"))
    with kubelet.running(plane, "w1", tmp_path / "w1") as worker:
        served = worker.wait_until(lambda: served_certificate(plane, "w1"), "serving a certificate")
    assert ssl.cert_time_to_seconds(served["notAfter"]) - ssl.cert_time_to_seconds(served["notBefore"]) == 900

    admin = ("--kubeconfig", plane.kubeconfig("admin"))
    report = run_command("doctor", *admin).stdout
    assert "Serving certificates last 10m." in report.splitlines()[-1]
    assert [kind in report for kind in ("no effect on serving", "no effect on client")] == [False, True]
    assert "#   servingLifetime: " in run_command("init", *admin).stdout.replace("certificates: {", "  ")


def test_the_lifetimes_policy_is_stored_as_rendered_and_doctor_says_what_outage_it_survives(cli):
    values = {"certificates": {"clientLifetime": "24h"}}
    with pytest.raises(RuntimeError, match=r"--api-versions admissionregistration\.k8s\.io/v1beta1/"):
        render(values, "--kube-version=1.34.0")
    rendered = render(values, "--api-versions=admissionregistration.k8s.io/v1beta1/MutatingAdmissionPolicy")
    (policy,) = (obj for obj in rendered if obj["kind"] == "MutatingAdmissionPolicy")
    with ControlPlane(crds=(), mutating_policies=True) as plane, Release(plane, values):
        assert plane.api.get(path_of(policy))["spec"] == policy["spec"]
        assert "An API outage of over 2h24m" in cli("doctor", "--kubeconfig", plane.kubeconfig("admin")).out
