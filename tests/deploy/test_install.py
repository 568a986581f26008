"""Installs on a real API server, with the daemon run as the pod would run it."""

import shlex
import shutil
import subprocess

import pytest

from lab import objects, tools
from lab.api import RefusedError
from lab.daemon import COMMAND, Daemon, run_command
from lab.deploy import CHART, DEPLOY, helm
from lab.objects import Objects

make = Objects()


@pytest.fixture
def namespace(api, request):
    name = f"9-odd-{abs(hash(request.node.name)) % 10**6}"
    created = objects.plain("v1", "Namespace", name)
    created["metadata"]["labels"] = {"pod-security.kubernetes.io/enforce": "restricted"}
    api.add(created)
    return name


@pytest.fixture
def run_pod(plane, api, stack, tmp_path):
    def run_pod(namespace, *more):
        (deployment,) = api.items(f"/apis/apps/v1/namespaces/{namespace}/deployments")
        spec = deployment["spec"]["template"]["spec"]
        api.add(objects.plain("v1", "Pod", "accepted", namespace, spec=spec))
        with pytest.raises(RefusedError, match="violates PodSecurity"):
            api.add(objects.plain("v1", "Pod", "refused", namespace, spec=spec | {"securityContext": {}}))
        settings = api.get(f"/api/v1/namespaces/{namespace}/configmaps/{spec['volumes'][0]['configMap']['name']}")
        for key, text in settings["data"].items():
            (tmp_path / key).write_text(text)
        rendered = [argument.replace("/etc/csr-approver", str(tmp_path)) for argument in spec["containers"][0]["args"]]
        # The ports are the only other difference: a test listens on loopback.
        arguments = [argument for argument in rendered if "-bind-address=" not in argument]
        env = {
            "KUBECONFIG": str(plane.kubeconfig({"token": plane.account_token(namespace, spec["serviceAccountName"])}))
        }
        return stack.enter_context(Daemon(tmp_path / "log", *arguments, *more, env=env, program=COMMAND)).ready()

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
    target = ("--namespace", namespace, "--kubeconfig", admin)
    notes = helm(
        "install", "gate", CHART, *target, values=values | {"rbac": {"auditors": [{"kind": "User", "name": "nobody"}]}}
    )
    stack.callback(helm, "uninstall", "gate", *target)
    daemon = run_pod(namespace)
    assert_works(api, daemon, f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases/gate-csr-approver")

    doctor, audit = (shlex.split(line)[1:] for line in notes.splitlines() if line.startswith("  csr-approver "))
    checked = run_command(*doctor, "--kubeconfig", admin)
    assert (checked.returncode, "\nwarn" in checked.stdout) == (0, False), checked.stdout + checked.stderr
    audited = run_command(*audit, "--kubeconfig", plane.kubeconfig("nobody"))
    assert (audited.returncode, "Warning" in audited.stderr) == (1, False), audited.stderr


def test_the_plain_manifests_work_in_another_namespace(plane, api, namespace, run_pod, stack, tmp_path):
    shutil.copytree(DEPLOY / "kubernetes", tmp_path / "base")
    (tmp_path / "kustomization.yaml").write_text(f"namespace: {namespace}\nresources: [base]\n")
    kubectl = [tools.find("kubectl"), "--kubeconfig", plane.kubeconfig("admin"), "--cache-dir", tmp_path / "cache"]
    subprocess.run([*kubectl, "apply", "-k", tmp_path], check=True)
    stack.callback(subprocess.run, [*kubectl, "delete", "--wait=false", "-k", tmp_path], check=True)
    # In a pod, this comes from the service account's mount.
    daemon = run_pod(namespace, f"--leader-elect-resource-namespace={namespace}")
    assert_works(api, daemon, f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases/csr-approver")
