"""The guard: a ValidatingAdmissionPolicy and its binding, which let only csr-approver approve kubelet requests.

This is its one definition. `make generate` writes it into the chart.
"""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum

from approver.errors import ApiError
from approver.kube.access import Identity
from approver.kube.client import Client
from approver.kube.fields import Json, entries, text, texts
from approver.kube.listing import list_all
from approver.kube.resources import BINDINGS, CSRS, POLICIES, Resource
from approver.model.request import CLIENT_SIGNER, NODE_GROUP, NODE_PREFIX, SERVING_SIGNER
from approver.model.text import shell_word

LABELS = {"app.kubernetes.io/name": "csr-approver"}
SELECTOR = "app.kubernetes.io/name=csr-approver"
_QUOTED = re.compile(r'"([^"]*)"')
_REFUSAL = re.compile(r"ValidatingAdmissionPolicy '([a-z0-9.-]{1,253})' with binding .* Only csr-approver approves")
_ANY_NAMESPACE = "^system:serviceaccount:[^:]+:csr-approver$"
"""The plain manifests of 0.2 and 0.3 named their account by this pattern."""
ADMINISTRATORS = ("system:masters", "kubeadm:cluster-admins", "system:cluster-admins")
TOO_OLD = "too old for a guard, which needs Kubernetes 1.30"


class Mode(StrEnum):
    OFF = "Off"
    AUDIT = "Audit"
    DENY = "Deny"


@dataclass(frozen=True)
class Guard:
    name: str
    mode: Mode = Mode.OFF
    allowed_users: tuple[str, ...] = ()
    allowed_groups: tuple[str, ...] = ADMINISTRATORS

    def allows(self, who: Identity) -> bool:
        users = set(self.allowed_users)
        is_any_namespace = _ANY_NAMESPACE in users and re.fullmatch(_ANY_NAMESPACE, who.name)
        return bool(who.name in users or is_any_namespace or set(who.groups) & set(self.allowed_groups))

    def specs(self, own_user: str) -> dict[Resource, Json]:
        """Return the policy's spec and then the binding's."""
        users = [own_user, *self.allowed_users]
        actions = ["Deny"] if self.mode is Mode.DENY else ["Audit", "Warn"]
        return {
            POLICIES: policy_spec(self.name, json.dumps(users), json.dumps(self.allowed_groups)),
            BINDINGS: {"policyName": self.name, "validationActions": actions},
        }


def policy_spec(name: str, users: str, groups: str) -> Json:
    """`users` and `groups` are lists in CEL. Defaults are written out, so that a stored spec can be compared."""
    approvals = {
        "apiGroups": [CSRS.group],
        "apiVersions": ["*"],
        "operations": ["UPDATE"],
        "resources": [f"{CSRS.plural}/approval"],
        "scope": "*",
    }
    is_approved = '.?status.?conditions.orValue([]).exists(c, c.type == "Approved")'
    is_allowed = (
        f"request.userInfo.username in {users} || request.userInfo.?groups.orValue([]).exists(g, g in {groups})"
    )
    # A node's own renewal passes, so that nodes stay alive while csr-approver is down.
    is_renewal = (
        f'oldObject.spec.signerName == "{CLIENT_SIGNER}"'
        f' && oldObject.spec.?username.orValue("").startsWith("{NODE_PREFIX}")'
        f' && "{NODE_GROUP}" in oldObject.spec.?groups.orValue([])'
    )
    refusal = (
        "Only csr-approver approves kubelet requests in this cluster. Run `csr-approver explain` with the request's "
        "name to see why it waits, ask a cluster administrator, or add this approver to the chart's "
        f"guard.allowedUsers. If csr-approver is gone, remove this guard with: {removal_command([name])}"
    )
    return {
        "failurePolicy": "Fail",
        "matchConstraints": {
            "matchPolicy": "Equivalent",
            "namespaceSelector": {},
            "objectSelector": {},
            "resourceRules": [approvals],
        },
        "matchConditions": [
            {
                "name": "is-for-a-kubelet",
                "expression": f'oldObject.spec.signerName in ["{CLIENT_SIGNER}", "{SERVING_SIGNER}"]',
            },
            {"name": "adds-an-approval", "expression": f"object{is_approved} && !oldObject{is_approved}"},
        ],
        "variables": [{"name": "isAllowed", "expression": is_allowed}, {"name": "isRenewal", "expression": is_renewal}],
        "validations": [
            {"expression": "variables.isAllowed || variables.isRenewal", "reason": "Forbidden", "message": refusal}
        ],
    }


def removal_command(names: Iterable[str]) -> str:
    kinds = "validatingadmissionpolicybinding,validatingadmissionpolicy"
    return f"kubectl delete {kinds} {' '.join(map(shell_word, names))}"


def named_in(refusal: str) -> str | None:
    """Return the guard that refused an approval, from the API server's answer."""
    return found[1] if (found := _REFUSAL.search(refusal)) else None


def allowed_by(policy: Json | None) -> tuple[tuple[str, ...], tuple[str, ...]] | None:
    """Return the users and groups that a guard lets approve, its own user first. None if it is no guard."""
    for variable in entries(policy, "spec", "variables"):
        if text(variable, "name") == "isAllowed":
            users, _, groups = text(variable, "expression").partition(" || request.userInfo.?groups")
            return tuple(_QUOTED.findall(users)), tuple(_QUOTED.findall(groups))
    return None


async def read_installed(client: Client) -> list[Guard]:
    """Return every install's guard that is bound. Raises SourceError, also if we may not look."""
    try:
        ours = (replace(resource, labels=SELECTOR) for resource in (POLICIES, BINDINGS))
        policies, bindings = [[obj async for obj in list_all(client, resource)] for resource in ours]
    except ApiError as error:
        if error.status != 404:
            raise
        return []
    found = []
    for policy in policies:
        name = text(policy, "metadata", "name")
        own = (binding for binding in bindings if text(binding, "spec", "policyName") == name)
        actions = {action for binding in own for action in texts(binding, "spec", "validationActions")}
        if actions and (allowed := allowed_by(policy)):
            found.append(Guard(name, Mode.DENY if "Deny" in actions else Mode.AUDIT, *allowed))
    return found


async def stored_parts(client: Client, name: str) -> list[str]:
    """Return the paths of those of a guard's two objects that exist. Raises SourceError."""
    return [resource.path(name) for resource in (BINDINGS, POLICIES) if await client.find(resource.path(name))]


async def remove(client: Client, name: str) -> bool:
    """Say whether there was anything to remove. Raises SourceError."""
    found = await stored_parts(client, name)
    for path in found:
        await client.delete(path)
    return bool(found)
