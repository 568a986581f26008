"""Ask the API server who may do what, and spell the RBAC rule that is missing."""

import json
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from approver.errors import ApiError
from approver.kube.fields import Json, dig, is_true, text, texts
from approver.kube.resources import Resource

if TYPE_CHECKING:
    from approver.kube.client import Client


@dataclass(frozen=True)
class Rule:
    group: str
    resource: str
    verbs: tuple[str, ...]
    namespace: str = ""
    name: str = ""

    def __str__(self) -> str:
        rule = {"apiGroups": [self.group], "resources": [self.resource], "verbs": self.verbs}
        role = f"a Role in {self.namespace}" if self.namespace else "a ClusterRole"
        return f"{json.dumps(rule | ({'resourceNames': [self.name]} if self.name else {}))} in {role}"


IMPERSONATION = Rule("", "users", ("impersonate",))


def rule_for(resource: Resource, *verbs: str) -> Rule:
    return Rule(resource.group, resource.plural, verbs, resource.namespace, resource.name)


async def refused_verbs(client: "Client", rule: Rule) -> tuple[str, ...]:
    resource, _, subresource = rule.resource.partition("/")
    attributes = {
        "group": rule.group,
        "resource": resource,
        "subresource": subresource,
        "namespace": rule.namespace,
        "name": rule.name,
    }
    path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
    reviews = {
        v: await client.post(path, {"spec": {"resourceAttributes": attributes | {"verb": v}}}) for v in rule.verbs
    }
    return tuple(verb for verb, review in reviews.items() if not is_true(review, "status", "allowed"))


async def bearer_of(client: "Client", token: str) -> Json | None:
    """Return the user that a token stands for, as a SubjectAccessReview names one. None if the server refuses it."""
    review = await client.post("/apis/authentication.k8s.io/v1/tokenreviews", {"spec": {"token": token}})
    if not is_true(review, "status", "authenticated"):
        return None
    user = dig(review, "status", "user")
    return {"user": text(user, "username")} | {key: dig(user, key) for key in ("uid", "groups", "extra")}


async def is_allowed(client: "Client", user: Json, action: Json) -> bool:
    review = await client.post("/apis/authorization.k8s.io/v1/subjectaccessreviews", {"spec": user | action})
    return is_true(review, "status", "allowed")


async def review_reader(client: "Client", token: str, path: str) -> int:
    """Return the HTTP status that the bearer of a token deserves for reading one of our paths."""
    if (user := await bearer_of(client, token)) is None:
        return 401
    return 200 if await is_allowed(client, user, {"nonResourceAttributes": {"verb": "get", "path": path}}) else 403


class Identity(NamedTuple):
    name: str
    groups: tuple[str, ...]


async def own_identity(client: "Client") -> Identity:
    """Raises SourceError, also before Kubernetes 1.28."""
    review = await client.post("/apis/authentication.k8s.io/v1/selfsubjectreviews", {"kind": "SelfSubjectReview"})
    user = dig(review, "status", "userInfo")
    return Identity(text(user, "username"), texts(user, "groups"))


async def who_am_i(client: "Client") -> str:
    """Return a name for a record of who did something. Raises SourceError."""
    try:
        return (await own_identity(client)).name
    except ApiError:
        return "unknown"
