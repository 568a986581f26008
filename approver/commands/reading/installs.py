"""Find the installed daemon, so that a command can give the daemon's answer.

Anyone with a namespace can make a ConfigMap or Deployment that looks like ours. Only an administrator can make a
ClusterRoleBinding, so the search starts from those. The daemon's own account may not read them, so in its pod the
chart tells us instead.
"""

import json
import os
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from approver.clock import SYSTEM_CLOCK
from approver.commands.reading import other_approvers
from approver.commands.reading.other_approvers import Foreign
from approver.commands.reading.session import Session
from approver.errors import SourceError
from approver.kube.fields import Json, dig, entries, moment, number, text, texts
from approver.kube.lease import Election
from approver.kube.resources import Resource

OUR_LABEL = "app.kubernetes.io/name=csr-approver"
CLUSTER_ROLE_BINDINGS = Resource("rbac.authorization.k8s.io", "v1", "clusterrolebindings", "ClusterRoleBinding")
DEPLOYMENTS = Resource("apps", "v1", "deployments", "Deployment")

Flags = tuple[dict[str, Any], Foreign]
"""Our own flags by name, and those that are spelt as another approver's."""


@dataclass(frozen=True)
class Install:
    namespace: str
    name: str
    """Of its Deployment, and of the ConfigMap with its settings."""
    account: str
    is_fleet: bool
    binding: Json
    """The ClusterRoleBinding by which it was found."""
    deployment: Json | None = None
    """None if it is gone, or cannot be read."""

    @property
    def config(self) -> str:
        return f"configmap:{self.namespace}/{self.name}"

    @property
    def user(self) -> str:
        return f"system:serviceaccount:{self.namespace}:{self.account}"

    def read_flags(self) -> Flags | None:
        """Return its command line, as `run` reads it. Raises InputError or a ClickException."""
        containers = entries(self.deployment, "spec", "template", "spec", "containers")
        arguments = [word for c in containers if text(c, "name") == "csr-approver" for word in texts(c, "args")]
        return _as_run_reads(arguments) if arguments else None


def flags_of_this_pod() -> Flags | None:
    """Return the daemon's command line, if this is its pod. Raises ValueError, InputError or a ClickException."""
    arguments = os.environ.get("CSR_APPROVER_DAEMON_ARGS")
    return _as_run_reads(list(map(str, json.loads(arguments)))) if arguments else None


def _as_run_reads(arguments: list[str]) -> Flags:
    run = other_approvers.run_command()
    flags = run.make_context("run", other_approvers.as_our_arguments("csr-approver", arguments, run)[1:]).params
    return flags, Foreign.take_from(flags)


def find_installs(session: Session) -> list[Install]:
    """Raises SourceError."""
    found = []
    for binding in session.items(replace(CLUSTER_ROLE_BINDINGS, labels=OUR_LABEL)):
        accounts = [subject for subject in entries(binding, "subjects") if text(subject, "kind") == "ServiceAccount"]
        if len(accounts) != 1 or text(binding, "roleRef", "name").endswith(("-auditor", "-metrics-reader")):
            continue
        namespace, account = text(accounts[0], "namespace"), text(accounts[0], "name")
        name = text(binding, "metadata", "annotations", "csr-approver/settings") or account
        is_fleet = text(binding, "metadata", "annotations", "csr-approver/fleet") == "true"
        install = Install(namespace, name, account, is_fleet, binding)
        with suppress(SourceError):
            deployment = session.run(session.client.find(replace(DEPLOYMENTS, namespace=namespace).path(name)))
            install = replace(install, deployment=deployment)
        found.append(install)
    return found


def leader_of(session: Session, election: Election) -> str:
    """Return the replica that renews the Lease, or nothing. Raises SourceError."""
    spec = dig(session.run(session.client.find(election.resource.path(election.name))), "spec")
    ends = (moment(spec, "renewTime") or 0) + (number(spec, "leaseDurationSeconds") or 0)
    return text(spec, "holderIdentity") if SYSTEM_CLOCK.now() + session.client.skew < ends else ""
