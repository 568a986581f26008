"""Ask the API server who may do what, and spell the RBAC rule that is missing."""

import json
from dataclasses import dataclass

from approver.errors import ApiError
from approver.kube.client import Client
from approver.kube.fields import dig, is_true, text
from approver.kube.resources import Resource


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


async def refused_verbs(client: Client, rule: Rule) -> tuple[str, ...]:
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


async def review_reader(client: Client, token: str, path: str) -> int:
    """Return the HTTP status that the bearer of a token deserves for reading one of our paths."""
    review = await client.post("/apis/authentication.k8s.io/v1/tokenreviews", {"spec": {"token": token}})
    status = review.get("status")
    if not is_true(status, "authenticated"):
        return 401
    spec = {key: dig(status, "user", key) for key in ("uid", "groups", "extra")}
    spec |= {"user": text(status, "user", "username"), "nonResourceAttributes": {"verb": "get", "path": path}}
    review = await client.post("/apis/authorization.k8s.io/v1/subjectaccessreviews", {"spec": spec})
    return 200 if is_true(review, "status", "allowed") else 403


async def who_am_i(client: Client) -> str:
    """Servers before Kubernetes 1.28 do not say. Raises SourceError."""
    try:
        review = await client.post("/apis/authentication.k8s.io/v1/selfsubjectreviews", {"kind": "SelfSubjectReview"})
    except ApiError:
        return "unknown"
    return text(review, "status", "userInfo", "username")
