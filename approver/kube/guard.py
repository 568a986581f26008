"""The head start and the guard: admission policies on the approval of kubelet requests, each with its binding.

The head start keeps kube-controller-manager from approving a join that we hold. It lets one through that we have
cleared, or have not answered in time. The guard is the strict form: nobody else approves, even while we are down.
This is their one definition, and `make generate` writes them into the chart.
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
from approver.kube.listing import list_all, locate
from approver.kube.resources import BINDINGS, CSRS, POLICIES, Resource
from approver.model.request import (
    CLEARED_ANNOTATION,
    CLIENT_SIGNER,
    HEAD_START_SECONDS,
    HELD_ANNOTATION,
    MAX_NAME,
    NODE_GROUP,
    NODE_PREFIX,
    SERVING_SIGNER,
)
from approver.model.text import shell_word
from approver.sections.rules import Rules

LABELS = {"app.kubernetes.io/name": "csr-approver"}
SELECTOR = "app.kubernetes.io/name=csr-approver"
CONTROLLER_MANAGER = ("system:serviceaccount:kube-system:certificate-controller", "system:kube-controller-manager")
"""Its user with --use-service-account-credentials, and without."""
_CONDITIONS = ".?status.?conditions.orValue([])"
_IS_BY_A_NODE = (
    f'oldObject.spec.?username.orValue("").startsWith("{NODE_PREFIX}")'
    f' && "{NODE_GROUP}" in oldObject.spec.?groups.orValue([])'
)
HELD_REFUSAL = "csr-approver holds this join"
_IS_A_JOIN = "is-a-join"
_QUOTED = re.compile(r'"([^"]*)"')
_REFUSAL = re.compile(r"ValidatingAdmissionPolicy '([a-z0-9.-]{1,253})' with binding .* Only csr-approver approves")
ADMINISTRATORS = ("system:masters", "kubeadm:cluster-admins", "system:cluster-admins")
TOO_OLD = "too old for the head start or the guard, which need Kubernetes 1.30"


class Mode(StrEnum):
    OFF = "Off"
    HEAD_START = "HeadStart"
    AUDIT = "Audit"
    DENY = "Deny"


@dataclass(frozen=True)
class Guard:
    name: str
    mode: Mode = Mode.OFF
    allowed_users: tuple[str, ...] = ()
    allowed_groups: tuple[str, ...] = ADMINISTRATORS
    knows_passes: bool = True
    """False for an installed head start whose policy is older than the pass."""

    def allows(self, who: Identity) -> bool:
        return bool(who.name in self.allowed_users or set(who.groups) & set(self.allowed_groups))

    def under(self, settings: Rules) -> "Guard":
        """With nodeClientCert.disabled we answer no join, so a head start would only delay each one."""
        is_pointless = self.mode is Mode.HEAD_START and settings.node_client_cert.disabled
        return replace(self, mode=Mode.OFF) if is_pointless else self

    def specs(self, own_user: str) -> dict[Resource, Json]:
        """Return the policy's spec and then the binding's."""
        users, groups = json.dumps([own_user, *self.allowed_users]), json.dumps(self.allowed_groups)
        actions = ["Audit", "Warn"] if self.mode is Mode.AUDIT else ["Deny"]
        return {
            POLICIES: head_start_spec() if self.mode is Mode.HEAD_START else guard_spec(self.name, users, groups),
            BINDINGS: {"policyName": self.name, "validationActions": actions},
        }


def _on_approvals(failure_policy: str, conditions: dict[str, str], refusals: dict[str, str]) -> Json:
    """Return a policy on the updates that add an approval. `refusals` maps what must hold to what is said if not.

    Defaults are written out, so that a stored spec can be compared.
    """
    approvals = {
        "apiGroups": [CSRS.group],
        "apiVersions": ["*"],
        "operations": ["UPDATE"],
        "resources": [f"{CSRS.plural}/approval"],
        "scope": "*",
    }
    is_approved = f'{_CONDITIONS}.exists(c, c.type == "Approved")'
    conditions = conditions | {"adds-an-approval": f"object{is_approved} && !oldObject{is_approved}"}
    return {
        "failurePolicy": failure_policy,
        "matchConstraints": {
            "matchPolicy": "Equivalent",
            "namespaceSelector": {},
            "objectSelector": {},
            "resourceRules": [approvals],
        },
        "matchConditions": [{"name": name, "expression": cel} for name, cel in conditions.items()],
        "validations": [{"expression": cel, "reason": "Forbidden", "message": why} for cel, why in refusals.items()],
    }


def head_start_spec() -> Json:
    conditions = {
        _IS_A_JOIN: f'oldObject.spec.signerName == "{CLIENT_SIGNER}" && !({_IS_BY_A_NODE})',
        "is-by-the-controller-manager": f"request.userInfo.username in {json.dumps(CONTROLLER_MANAGER)}",
    }
    # CEL has no clock, but the API server stamps a new condition with the time before it asks the policy.
    age = "timestamp(c.lastUpdateTime) - timestamp(oldObject.metadata.creationTimestamp)"
    is_old_enough = f'object{_CONDITIONS}.all(c, c.type != "Approved" || {age} >= duration("{HEAD_START_SECONDS}s"))'
    annotations = "oldObject.metadata.?annotations.orValue({})"
    is_cleared = f'{annotations}[?"{CLEARED_ANNOTATION}"].orValue("") == oldObject.metadata.uid'
    refusals = {
        f'!("{HELD_ANNOTATION}" in {annotations})': (
            f"{HELD_REFUSAL}. Run `csr-approver explain` with the request's name to see why."
        ),
        f"size(oldObject.metadata.name) <= {MAX_NAME}": "csr-approver cannot check a join with so long a name.",
        f"{is_cleared} || {is_old_enough}": (
            f"csr-approver has the first {HEAD_START_SECONDS} seconds to answer a join. This is no fault."
        ),
    }
    return _on_approvals("Ignore", conditions, refusals)


def guard_spec(name: str, users: str, groups: str) -> Json:
    """`users` and `groups` are lists in CEL."""
    is_allowed = (
        f"request.userInfo.username in {users} || request.userInfo.?groups.orValue([]).exists(g, g in {groups})"
    )
    # A node's own renewal passes, so that nodes stay alive while csr-approver is down.
    is_renewal = f'oldObject.spec.signerName == "{CLIENT_SIGNER}" && {_IS_BY_A_NODE}'
    refusal = (
        "Only csr-approver approves kubelet requests in this cluster. Run `csr-approver explain` with the request's "
        "name to see why it waits, ask a cluster administrator, or add this approver to the chart's "
        f"guard.allowedUsers. If csr-approver is gone, remove this guard with: {removal_command([name])}"
    )
    conditions = {"is-for-a-kubelet": f'oldObject.spec.signerName in ["{CLIENT_SIGNER}", "{SERVING_SIGNER}"]'}
    variables = [{"name": "isAllowed", "expression": is_allowed}, {"name": "isRenewal", "expression": is_renewal}]
    spec = _on_approvals("Fail", conditions, {"variables.isAllowed || variables.isRenewal": refusal})
    return spec | {"variables": variables}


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
    """Return every install's guard and head start that is bound. Raises SourceError, also if we may not look."""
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
        elif "Deny" in actions and any(
            text(c, "name") == _IS_A_JOIN for c in entries(policy, "spec", "matchConditions")
        ):
            rules = (text(rule, "expression") for rule in entries(policy, "spec", "validations"))
            found.append(Guard(name, Mode.HEAD_START, knows_passes=any(CLEARED_ANNOTATION in rule for rule in rules)))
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


async def has_admission_policies(client: Client) -> bool:
    """Raises SourceError."""
    return await locate(client, replace(POLICIES, custom=True, version="")) == replace(POLICIES, custom=True)
