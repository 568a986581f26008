"""The RBAC rules that the daemon needs, and the bindings that let requests be approved around it."""

from collections.abc import Iterator

from approver.audit.session import Session
from approver.kube.access import Rule, rule_for
from approver.kube.client import Client
from approver.kube.events import EVENTS
from approver.kube.fields import Json, entries, text, texts
from approver.kube.lease import Election
from approver.kube.resources import CSRS, NODE_LEASES, NODES, Resource
from approver.model.request import CLIENT_SIGNER, SERVING_SIGNER
from approver.settings import Settings

_RBAC = "rbac.authorization.k8s.io"
_NODE_CLIENT = {f"{CSRS.plural}/nodeclient", "*/nodeclient"}


def own_rules(settings: Settings, election: Election | None, *, dry_run: bool, metrics_auth: bool) -> Iterator[Rule]:
    """List what the daemon needs besides listing and watching its sources."""
    clients = not settings.node_client_cert.disabled
    yield rule_for(CSRS, "list", "watch")
    if clients:
        yield rule_for(NODES, "get")
    if clients and settings.policy.recovery.enabled:
        yield rule_for(NODE_LEASES, "get")
    if metrics_auth:
        yield Rule("authentication.k8s.io", "tokenreviews", ("create",))
        yield Rule("authorization.k8s.io", "subjectaccessreviews", ("create",))
    if dry_run:
        return
    yield Rule(CSRS.group, f"{CSRS.plural}/approval", ("update",))
    for signer in (CLIENT_SIGNER, SERVING_SIGNER) if clients else (SERVING_SIGNER,):
        yield Rule(CSRS.group, "signers", ("approve",), name=signer)
    yield rule_for(EVENTS, "create")
    yield from election.rules if election else ()


def bypasses(session: Session, client: Client, settings: Settings) -> list[str]:
    """Name the ClusterRoleBindings under which kube-controller-manager approves bootstrap requests."""
    roles = {
        text(role, "metadata", "name"): _creatable(role)
        for role in session.items(Resource(_RBAC, "v1", "clusterroles", "ClusterRole"), client)
    }
    joiners = {*settings.policy.bootstrap_users, *settings.policy.bootstrap_groups, "system:authenticated"}
    found = []
    for binding in session.items(Resource(_RBAC, "v1", "clusterrolebindings", "ClusterRoleBinding"), client):
        creatable = roles.get(text(binding, "roleRef", "name"), set())
        subjects = {_user_name(subject) for subject in entries(binding, "subjects")}
        # Administrators may do anything, so a wildcard matters only if bootstrap identities have it.
        joins = any(name in joiners or name.startswith("system:bootstrap") for name in subjects)
        if (subjects and creatable & _NODE_CLIENT) or (joins and "*" in creatable):
            found.append(text(binding, "metadata", "name"))
    return found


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
