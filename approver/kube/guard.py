"""The guard: a ValidatingAdmissionPolicy and its binding, which let only csr-approver approve kubelet requests.

This is its one definition. `make generate` writes it into the chart.
"""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum

from approver.errors import ApiError
from approver.kube.client import Client
from approver.kube.fields import Json, entries, text, texts
from approver.kube.listing import list_all
from approver.kube.resources import BINDINGS, CSRS, POLICIES, Resource
from approver.model.request import CLIENT_SIGNER, NODE_GROUP, NODE_PREFIX, SERVING_SIGNER
from approver.model.text import shell_word

LABELS = {"app.kubernetes.io/name": "csr-approver"}
SELECTOR = "app.kubernetes.io/name=csr-approver"
_QUOTED = re.compile(r'"([^"]*)"')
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


async def read_installed(client: Client) -> list[Guard]:
    """Return every install's guard that is bound. Its own user is among the allowed. Raises SourceError."""
    try:
        ours = (replace(resource, labels=SELECTOR) for resource in (POLICIES, BINDINGS))
        policies, bindings = [[obj async for obj in list_all(client, resource)] for resource in ours]
    except ApiError as error:
        if error.status not in (403, 404):
            raise
        return []
    found = []
    for policy in policies:
        name, variables = text(policy, "metadata", "name"), entries(policy, "spec", "variables")
        own = (binding for binding in bindings if text(binding, "spec", "policyName") == name)
        actions = {action for binding in own for action in texts(binding, "spec", "validationActions")}
        allowed = next((text(v, "expression") for v in variables if text(v, "name") == "isAllowed"), None)
        if actions and allowed is not None:
            users, _, groups = allowed.partition(" || request.userInfo.?groups")
            mode = Mode.DENY if "Deny" in actions else Mode.AUDIT
            found.append(Guard(name, mode, tuple(_QUOTED.findall(users)), tuple(_QUOTED.findall(groups))))
    return found


async def remove(client: Client, name: str) -> bool:
    """Say whether there was anything to remove. Raises SourceError."""
    found = [resource.path(name) for resource in (BINDINGS, POLICIES) if await client.find(resource.path(name))]
    for path in found:
        await client.delete(path)
    return bool(found)
