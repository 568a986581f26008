"""Can kube-controller-manager approve bootstrap requests without us, and does the guard stop it?"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from approver.commands.reading.installs import CLUSTER_ROLE_BINDINGS
from approver.kube.fields import Json, entries, text, texts
from approver.kube.guard import Guard, Mode
from approver.kube.resources import CSRS, Resource
from approver.model.text import listing, show
from approver.settings.schema import Settings

CLUSTER_ROLES = replace(CLUSTER_ROLE_BINDINGS, plural="clusterroles", kind="ClusterRole")
_NODE_CLIENT = {f"{CSRS.plural}/nodeclient", "*/nodeclient"}


class Bypasses(NamedTuple):
    bindings: list[str]
    is_guarded: bool
    has_head_start: bool
    allows_others: bool = False
    """Every denying guard names a user besides the daemon's own."""

    @property
    def is_closed(self) -> bool:
        return self.is_guarded or self.has_head_start or not self.bindings

    @property
    def sentence(self) -> str:
        names = listing(map(show, self.bindings))
        return f"The ClusterRoleBinding {names} lets kube-controller-manager approve a bootstrap request for any name"


def find(guards: Sequence[Guard], list_objects: Callable[[Resource], list[Json]], settings: Settings) -> Bypasses:
    denying = [found for found in guards if found.mode is Mode.DENY]
    has_head_start = any(found.mode is Mode.HEAD_START for found in guards)
    allows_others = all(len(found.allowed_users) > 1 for found in denying)
    return Bypasses(_bindings(list_objects, settings), bool(denying), has_head_start, allows_others)


def _bindings(list_objects: Callable[[Resource], list[Json]], settings: Settings) -> list[str]:
    """Name the ClusterRoleBindings under which kube-controller-manager approves bootstrap requests."""
    roles = {text(role, "metadata", "name"): _creatable(role) for role in list_objects(CLUSTER_ROLES)}
    joiners = {*settings.policy.bootstrap_users, *settings.policy.bootstrap_groups, "system:authenticated"}
    found = []
    for binding in list_objects(CLUSTER_ROLE_BINDINGS):
        creatable = roles.get(text(binding, "roleRef", "name"), set())
        subjects = {_user_name(subject) for subject in entries(binding, "subjects")}
        # Administrators may do anything, so a wildcard matters only if bootstrap identities have it.
        joins = any(name in joiners or name.startswith("system:bootstrap") for name in subjects)
        if (subjects and creatable & _NODE_CLIENT) or (joins and "*" in creatable):
            found.append(text(binding, "metadata", "name"))
    return found


def approvers_for(signer: str, list_objects: Callable[[Resource], list[Json]]) -> list[str]:
    """Name the users and groups that may approve for a signer."""
    roles = {text(role, "metadata", "name") for role in list_objects(CLUSTER_ROLES) if _approves(role, signer)}
    bindings = (obj for obj in list_objects(CLUSTER_ROLE_BINDINGS) if text(obj, "roleRef", "name") in roles)
    return sorted({_user_name(subject) for binding in bindings for subject in entries(binding, "subjects")})


def _approves(role: Json, signer: str) -> bool:
    wanted = {"apiGroups": CSRS.group, "resources": "signers", "verbs": "approve"}
    return any(
        all({value, "*"} & set(texts(rule, key)) for key, value in wanted.items())
        and {signer, "kubernetes.io/*"} & set(texts(rule, "resourceNames") or [signer])
        for rule in entries(role, "rules")
    )


def _creatable(role: Json) -> set[str]:
    return {
        resource
        for rule in entries(role, "rules")
        if {CSRS.group, "*"} & set(texts(rule, "apiGroups")) and {"create", "*"} & set(texts(rule, "verbs"))
        for resource in texts(rule, "resources")
    }


def _user_name(subject: Json) -> str:
    if text(subject, "kind") == "ServiceAccount":
        return f"system:serviceaccount:{text(subject, 'namespace')}:{text(subject, 'name')}"
    return text(subject, "name")
