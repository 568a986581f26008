"""The chart installed on a control plane, and its daemon run outside a pod, as the pod would run it."""

from pathlib import Path
from typing import Self

from lab import objects
from lab.api import Api, RefusedError, path_of
from lab.daemon import Daemon
from lab.deploy import CHART, helm
from lab.objects import Json
from lab.plane import ControlPlane
from lab.processes import COMMAND, wait_for

_MOUNT = "/etc/csr-approver"


def pod_spec(plane: ControlPlane, namespace: str) -> Json:
    (deployment,) = plane.api.items(f"/apis/apps/v1/namespaces/{namespace}/deployments")
    spec: Json = deployment["spec"]["template"]["spec"]
    return spec


def pod_environment(plane: ControlPlane, namespace: str, folder: Path) -> dict[str, str]:
    """Put a Deployment's settings in `folder`, and return its variables and its account."""
    folder.mkdir(exist_ok=True)
    spec = pod_spec(plane, namespace)
    settings = plane.api.get(f"/api/v1/namespaces/{namespace}/configmaps/{spec['volumes'][0]['configMap']['name']}")
    for key, text in settings["data"].items():
        (folder / key).write_text(text)
    kubeconfig = plane.kubeconfig({"token": plane.account_token(namespace, spec["serviceAccountName"])})
    variables = {one["name"]: one["value"].replace(_MOUNT, str(folder)) for one in spec["containers"][0]["env"]}
    return variables | {"KUBECONFIG": str(kubeconfig)}


def run_as_pod(plane: ControlPlane, namespace: str, folder: Path, *more: str) -> Daemon:
    """Start the daemon with a Deployment's arguments, settings and account."""
    rendered = [
        argument.replace(_MOUNT, str(folder)) for argument in pod_spec(plane, namespace)["containers"][0]["args"]
    ]
    # The ports are the only other difference: a test listens on loopback.
    arguments = [argument for argument in rendered if "-bind-address=" not in argument]
    return Daemon(folder / "pod.log", *arguments, *more, env=pod_environment(plane, namespace, folder), program=COMMAND)


class Release:
    """Is uninstalled on leaving its context."""

    def __init__(
        self,
        plane: ControlPlane,
        values: Json,
        namespace: str = "csr-approver",
        name: str = "csr-approver",
        chart: Path = CHART,
    ) -> None:
        self.namespace = namespace
        self._plane = plane
        self._name = name
        self._target = ("--namespace", namespace, "--kubeconfig", plane.kubeconfig("admin"))
        if not plane.api.exists(f"/api/v1/namespaces/{namespace}"):
            plane.api.add(objects.plain("v1", "Namespace", namespace))
        self.notes = helm("install", name, chart, *self._target, values=values)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        helm("uninstall", self._name, "--ignore-not-found", "--no-hooks", *self._target)

    def upgrade(self, values: Json, *flags: str) -> None:
        helm("upgrade", self._name, CHART, *self._target, *flags, values=values)

    def run(self, folder: Path, *more: str) -> Daemon:
        return run_as_pod(self._plane, self.namespace, folder, *more)


def guard_refusal(plane: ControlPlane, user: str = "other") -> str:
    """Let another approver try a request of its own, and return what it is told."""
    rights = objects.role("other-approver", ("certificates.k8s.io", "*", "*"))
    binding = objects.binding("other-approver", "other-approver", "Group", "other-approvers")
    plane.api.add(*(obj for obj in (rights, binding) if not plane.api.exists(path_of(obj))))
    plane.api.add(probe := objects.Objects().serving("probe", "probe"))
    approved = {"status": {"conditions": [{"type": "Approved", "status": "True"}]}}
    headers = {"Impersonate-User": user, "Impersonate-Group": "other-approvers"}
    headers["Content-Type"] = "application/merge-patch+json"
    try:
        plane.api.send("PATCH", f"{path_of(probe)}/approval", approved, headers.items())
    except RefusedError as error:
        return str(error)
    finally:
        plane.api.delete(probe)
    return ""


def wait_for_the_guard(plane: ControlPlane) -> None:
    """The API server takes a moment to enforce a new policy."""
    wait_for(lambda: "Only csr-approver" in guard_refusal(plane), "the guard")


def wait_for_the_head_start(plane: ControlPlane) -> None:
    manager = Api(plane.port, plane.ca_file, plane.tokens["controller-manager"])
    plane.api.add(objects.binding("lab-probe", "cluster-admin", "User", "system:kube-controller-manager"))

    def is_refused() -> bool:
        plane.api.add(probe := objects.Objects().bootstrap("probe"))
        try:
            manager.approve(probe)
        except RefusedError as error:
            return "csr-approver has the first" in str(error)
        finally:
            plane.api.delete(probe)
        return False

    wait_for(is_refused, "the head start")
