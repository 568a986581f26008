"""Installs on a real API server, with the daemon run as the pod would run it."""

import json
import shlex
import shutil
import subprocess

import pytest
import yaml

from approver.kube import guard
from lab import objects, tools
from lab.api import CSRS, RefusedError
from lab.daemon import run_command
from lab.deploy import CHART, DEPLOY, RELEASES, chart_with_the_values_of, helm
from lab.objects import Objects
from lab.release import Release, guard_refusal, pod_spec, run_as_pod, wait_for_the_guard

make = Objects()


@pytest.fixture
def run_pod(plane, api, stack, tmp_path):
    def run_pod(namespace, *more):
        spec = pod_spec(plane, namespace)
        api.add(objects.plain("v1", "Pod", "accepted", namespace, spec=spec))
        with pytest.raises(RefusedError, match="violates PodSecurity"):
            api.add(objects.plain("v1", "Pod", "refused", namespace, spec=spec | {"securityContext": {}}))
        return stack.enter_context(run_as_pod(plane, namespace, tmp_path, *more)).ready()

    return run_pod


def assert_works(api, daemon, lease):
    api.add(*make.joined("w1", "192.0.2.1"), make.machine("m", "w2"))
    for csr in (make.serving("w1", "192.0.2.1"), make.renewal("w1"), make.bootstrap("w2")):
        api.add(csr)
        daemon.decided(csr, "approve")
    api.add(local := make.bootstrap("localhost"))
    daemon.decided(local, "deny")
    daemon.wait_until(api.events, "an Event")
    assert api.get(lease)["spec"]["holderIdentity"] == daemon.logged("became the leader")["identity"]
    assert set(daemon.series("csr_approver_source_up")) == {1}
    assert '"error"' not in daemon.output()


@pytest.mark.parametrize(
    "values",
    [
        {},
        {
            "config": {
                "machines": [{"api": "machine.openshift.io", "namespace": "openshift-machine-api"}],
                "policy": {"recovery": {"enabled": True}},
            },
            "hosts": [{"name": "metal-1"}],
        },
    ],
    ids=["no values", "scoped"],
)
def test_the_chart_works_under_its_own_account(plane, api, namespace, run_pod, stack, values):
    admin = plane.kubeconfig("admin")
    auditors = {"rbac": {"auditors": [{"kind": "User", "name": "nobody"}]}}
    notes = stack.enter_context(Release(plane, values | auditors, namespace, "gate")).notes
    daemon = run_pod(namespace)
    assert_works(api, daemon, f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases/gate-csr-approver")

    doctor, audit = (shlex.split(line)[1:] for line in notes.splitlines() if line.startswith("  csr-approver "))
    audited = run_command(*audit, "--kubeconfig", plane.kubeconfig("nobody"))
    assert audited.returncode == 1
    assert "Warning" not in audited.stderr
    api.send("DELETE", CSRS)  # Nothing signs here, and doctor would report each node that has no certificate.
    checked = run_command(*doctor, "--kubeconfig", admin)
    assert checked.returncode == 0, checked.stdout + checked.stderr
    assert "warn " not in checked.stdout


@pytest.mark.parametrize(
    ("values", "claim"),
    [
        ({}, "csr-approver now answers each join"),
        ({"dryRun": True}, "This is a dry run"),
        ({"guard": {"enabled": True}}, "The guard is on"),
        ({"config": {"policy": {"deny": False}}}, "With these settings csr-approver stops no join"),
    ],
)
def test_the_notes_claim_only_the_protection_that_is_installed(plane, values, claim):
    printed = helm(
        "install", "gate", CHART, "--dry-run=server", "--kubeconfig", plane.kubeconfig("admin"), values=values
    )
    assert printed.partition("\nNOTES:\n")[2].startswith(claim)


def test_the_plain_manifests_and_their_guard_work_in_another_namespace(plane, api, namespace, run_pod, stack, tmp_path):
    shutil.copytree(DEPLOY / "kubernetes", tmp_path / "base")
    (tmp_path / "kustomization.yaml").write_text(
        f"namespace: {namespace}\nresources: [base]\ncomponents: [base/guard]\n"
    )
    kubectl = [tools.find("kubectl"), "--kubeconfig", plane.kubeconfig("admin"), "--cache-dir", tmp_path / "cache"]
    subprocess.run([*kubectl, "apply", "-k", tmp_path], check=True)
    stack.callback(subprocess.run, [*kubectl, "delete", "--wait=false", "-k", tmp_path], check=True)
    # In a pod, this comes from the service account's mount.
    daemon = run_pod(namespace, f"--leader-elect-resource-namespace={namespace}")
    wait_for_the_guard(plane)
    assert_works(api, daemon, f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases/csr-approver")
    assert "Only csr-approver" in guard_refusal(plane, "system:serviceaccount:csr-approver:csr-approver")


def kustomized(folder, namespace, values):
    (folder / "chart.yaml").write_text(helm("template", "csr-approver", CHART, "--namespace", namespace, values=values))
    (folder / "kustomization.yaml").write_text(f"namespace: {namespace}\nresources: [chart.yaml]\n")
    return folder


def test_the_rendered_chart_keeps_every_right_under_kustomizes_namespace(
    plane, api, namespace, run_pod, stack, tmp_path, live
):
    kubectl = [tools.find("kubectl"), "--kubeconfig", plane.kubeconfig("admin"), "--cache-dir", tmp_path / "cache"]
    subprocess.run([*kubectl, "apply", "-k", kustomized(tmp_path, namespace, {})], check=True)
    stack.callback(subprocess.run, [*kubectl, "delete", "--wait=false", "-k", tmp_path], check=True)
    assert_works(api, run_pod(namespace), f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases/csr-approver")
    messages = [check["message"] for check in json.loads(live("doctor", "-o", "json", user="admin").out)["items"]]
    assert "May list, watch configmaps kubeadm-config in kube-system" in messages
    assert [message for message in messages if message.startswith("May not")] == []
    api.add(make.node("w9", "192.0.2.9"))
    proposed = live("init", user="admin")
    assert "helm upgrade" not in proposed.out + proposed.err
    assert "from which you render the chart" in proposed.err


def test_init_sends_the_values_of_a_flux_release_to_its_helmrelease(plane, api, namespace, stack, live):
    stack.enter_context(Release(plane, {"commonLabels": {"helm.toolkit.fluxcd.io/name": "ours"}}, namespace))
    api.add(make.node("w1", "192.0.2.1"))
    assert live("init", user="admin").out.startswith(
        "# To apply these, put them in spec.values of the HelmRelease ours.\n"
    )


def test_kustomize_refuses_to_move_a_role_out_of_a_namespace_that_the_settings_name(tmp_path):
    values = {"config": {"machines": [{"api": "cluster.x-k8s.io", "namespace": "team-a"}]}}
    build = [tools.find("kubectl"), "kustomize", tmp_path]
    kustomized(tmp_path, "ours", values)
    assert "ID conflict" in subprocess.run(build, capture_output=True, text=True).stderr
    kustomized(tmp_path, "ours", values | {"rbac": {"otherNamespaces": False}})
    assert "machines" in subprocess.run(build, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("layers", [["components: [base/guard]"], ["components: [base/guard]", "namespace: moved"]])
def test_the_plain_guard_follows_the_account_through_any_overlay(layers, tmp_path):
    folder = shutil.copytree(DEPLOY / "kubernetes", tmp_path / "base")
    for layer in layers:
        inner, folder = folder, tmp_path / f"over-{folder.name}"
        folder.mkdir()
        (folder / "kustomization.yaml").write_text(f"resources: [../{inner.name}]\n{layer.replace('base', '../base')}")
    built = subprocess.run([tools.find("kubectl"), "kustomize", folder], capture_output=True, text=True, check=True)
    objects = {
        obj["kind"]: obj for obj in yaml.safe_load_all(built.stdout) if "head-start" not in obj["metadata"]["name"]
    }
    account = f"system:serviceaccount:{objects['ServiceAccount']['metadata']['namespace']}:csr-approver"
    assert guard.allowed_by(objects["ValidatingAdmissionPolicy"])[0] == (account,)


def test_another_installs_leftover_guard_is_named_in_the_log_and_by_doctor(plane, api, namespace, stack, start, live):
    stack.enter_context(Release(plane, {"guard": {"enabled": True}, "rbac": {"create": False}}, namespace))
    wait_for_the_guard(plane)
    api.add(make.node("w1"), make.renewal("w1"), make.machine("m", "w2"), make.bootstrap("w2"))
    line, removal = start().logged("cannot write the verdict"), guard.removal_command([f"csr-approver.{namespace}"])
    assert (line["guard"], line["hint"].endswith(removal)) == (f"csr-approver.{namespace}", True)
    checks = json.loads(live("doctor", "--as", "approver", "-o", "json", user="admin").out)["items"]
    assert [check["status"] for check in checks if check["remedy"] == removal and "refuses" in check["message"]] == [
        "fail"
    ]


@pytest.mark.parametrize("old", sorted(folder.name for folder in RELEASES.iterdir()))
def test_an_upgrade_can_reuse_its_values_and_gets_the_head_start(plane, api, namespace, run_pod, stack, tmp_path, old):
    chart = chart_with_the_values_of(old, tmp_path)
    release = stack.enter_context(Release(plane, {"hosts": [{"name": "metal-1"}]}, namespace, chart=chart))
    release.upgrade({}, "--reuse-values")
    assert api.exists(
        f"/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies/csr-approver.{namespace}.head-start"
    )
    daemon = run_pod(namespace)
    assert_works(api, daemon, f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases/csr-approver")
    api.add(listed := make.bootstrap("metal-1"))
    daemon.decided(listed, "approve")
