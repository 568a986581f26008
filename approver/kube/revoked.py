"""The list of revoked nodes: a ValidatingAdmissionPolicy that refuses every write by their users, and its binding.

The policy is also where the list is stored, so its layout is a stored format. Its match conditions are CEL lists, one
quoted user to a line. A comment line says who revoked the names below it, when and why:

    // ["2026-01-15T12:00:00Z", "alice", "stolen"]
    "system:node:worker-2",

Annotations could not hold that for 5,000 names, and one object lets one write change all of it.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import groupby
from typing import TYPE_CHECKING

from approver.errors import ApiError, ApproverError
from approver.kube.editing import edit_object
from approver.kube.fields import Json, dig, entries, text, texts
from approver.kube.resources import BINDINGS, POLICIES
from approver.model.inventory import Revocation
from approver.model.request import NODE_PREFIX
from approver.model.text import show

if TYPE_CHECKING:
    from approver.kube.client import Client

NAME = "csr-approver-revoked-nodes"
POLICY = replace(POLICIES, name=NAME)
BINDING = replace(BINDINGS, name=NAME)
MOST_NAMES = 5000
MOST_REASON_LENGTH = 500

_FORMAT_KEY, _FORMAT = "csr-approver/format", "1"
_MOST_BYTES = 1_450_000
"""etcd stores objects of up to 1.5 MiB."""
_BYTES_PER_CONDITION = 60_000
"""The API server compiles expressions of up to 100,000 characters."""
_USER = re.compile(rf"""["']{NODE_PREFIX}([^"']+)["']""")
_RANGE = re.compile(r'request\.userInfo\.username (<|>=) "([^"]*)" \|\| ')
_PUNCTUATION = re.compile(r"request\.userInfo\.username|==|\bin\b|\|\||[\[\],\s]")
_WRITES_OF_A_NODE = [
    {"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["*"], "resources": ["*/*"], "scope": "Cluster"},
    # The API server looks up the namespace of every write that a policy matches, whoever makes it, and refuses the
    # write if that fails. So inside namespaces, match only what Kubernetes lets a node without a Node write.
    {
        "apiGroups": ["", "certificates.k8s.io", "coordination.k8s.io", "events.k8s.io"],
        "apiVersions": ["*"],
        "operations": ["CREATE", "UPDATE"],
        "resources": [
            *("events", "leases", "persistentvolumeclaims/status", "podcertificaterequests"),
            *("pods/eviction", "pods/status", "serviceaccounts/token"),
        ],
        "scope": "Namespaced",
    },
]
_BINDING_SPEC: Json = {"policyName": NAME, "validationActions": ["Deny"]}
_USERNAME = "request.userInfo.username"

Revoked = dict[str, Revocation]


def read(policy: Json | None) -> Revoked:
    """Return the revoked names. A name that someone added to a list by hand counts too."""
    found: Revoked = {}
    for condition in entries(policy, "spec", "matchConditions"):
        record = ("", "", "")
        for line in _RANGE.sub("", text(condition, "expression")).splitlines():
            if line.lstrip().startswith("//"):
                record = _read_record(line.lstrip().removeprefix("//"))
            else:
                found |= {name: Revocation(name, *record) for name in _USER.findall(line)}
    return found


def _parts_of(policy: Json) -> Iterator[str]:
    """Yield the expression of each part of the list, without its comments."""
    for condition in entries(policy, "spec", "matchConditions"):
        if _USER.search(cel := re.sub(r"(?m)^\s*//.*", "", text(condition, "expression"))) or " in [" in cel:
            yield cel


def _not_understood(policy: Json) -> str:
    """Return what someone wrote into a list that is no node's name, and that we would lose in writing it again."""
    return "".join(_PUNCTUATION.sub("", _USER.sub("", _RANGE.sub("", cel))) for cel in _parts_of(policy))


def why_narrowed(policy: Json) -> str:
    """Say why a policy that was edited by hand may not refuse all its names, or nothing if it does."""
    spec, parts = policy["spec"], list(_parts_of(policy))
    rules = entries(spec, "matchConstraints", "resourceRules")
    limits = (
        dig(spec, "matchConstraints", key) for key in ("namespaceSelector", "objectSelector", "excludeResourceRules")
    )
    if any(limits) or rules not in (_WRITES_OF_A_NODE, [_WRITES_OF_A_NODE[0] | {"scope": "*"}]):
        return "it matches fewer writes"
    if [text(validation, "expression") for validation in entries(spec, "validations")] != ["false"]:
        return "its validation was changed"
    if _not_understood(policy) or len(parts) != len(entries(spec, "matchConditions")):
        return "it has a further condition"

    def is_matched(name: str, cel: str) -> bool:
        is_outside = ((NODE_PREFIX + name < edge) == (sign == "<") for sign, edge in _RANGE.findall(cel))
        return any(is_outside) or name in _names_in(cel)

    missed = (name for name in read(policy) if not all(is_matched(name, cel) for cel in parts))
    return next((f"{name} is in the wrong part of the list" for name in missed), "")


@lru_cache(maxsize=64)
def _names_in(cel: str) -> frozenset[str]:
    return frozenset(_USER.findall(_RANGE.sub("", cel)))


def _read_record(comment: str) -> tuple[str, str, str]:
    with suppress(ValueError, TypeError, RecursionError):
        at, by, reason = map(str, json.loads(comment))
        return at, by, reason
    return "", "", comment.strip()


def _record(revocation: Revocation) -> str:
    # As JSON it is one line of ASCII, so nothing in a reason can end the comment.
    return f"// {json.dumps([revocation.at, revocation.by, revocation.reason])}"


def _user(name: str) -> str:
    return json.dumps(NODE_PREFIX + name)


def _parts(revoked: Revoked) -> Iterator[list[Revocation]]:
    """Split the names, in order, into parts that each fit into one expression."""
    part, records, size = list[Revocation](), set[str](), 0
    for name in sorted(revoked):
        if size > _BYTES_PER_CONDITION:
            yield part
            part, records, size = [], set(), 0
        record = _record(revoked[name])
        size += len(_user(name)) + 2 + (len(record) + 1) * (record not in records)
        part.append(revoked[name])
        records.add(record)
    yield part


def _conditions(revoked: Revoked) -> Iterator[str]:
    """A policy applies only if all its conditions hold, so each one holds for the users outside its part's range.

    The ranges leave no gap. A user therefore matches only by being listed in the part whose range it falls into.
    """
    parts = list(_parts(revoked))
    for position, part in enumerate(parts):
        outside = [f"{_USERNAME} < {_user(part[0].node)}"] if position else []
        outside += [f"{_USERNAME} >= {_user(later[0].node)}" for later in parts[position + 1 : position + 2]]
        lines = [" || ".join([*outside, f"{_USERNAME} in ["])]
        for record, alike in groupby(sorted(part, key=_record), key=_record):
            lines += [record, ",\n".join(_user(revocation.node) for revocation in alike) + ","]
        yield "\n".join([*lines, "]"])


def policy_spec(revoked: Revoked) -> Json:
    """Raises ApproverError if the list is too long."""
    conditions = list(_conditions(revoked))
    advice = "Lift those whose certificates have expired: `csr-approver revoke --list`, then `--undo`."
    if len(revoked) > MOST_NAMES:
        raise ApproverError(f"The list holds {MOST_NAMES:,} names, and this would make it {len(revoked):,}. {advice}")
    if sum(map(len, conditions)) > _MOST_BYTES:
        raise ApproverError(f"The names and reasons would be more than the API server can store. {advice}")
    refusal = "This node is revoked. For who did that and why, run: csr-approver revoke --list"
    return {
        "failurePolicy": "Fail",
        "matchConstraints": {"resourceRules": _WRITES_OF_A_NODE},
        "matchConditions": [{"name": f"part-{n}", "expression": cel} for n, cel in enumerate(conditions, 1)],
        "validations": [{"expression": "false", "reason": "Forbidden", "message": refusal}],
    }


async def fetch(client: "Client") -> Revoked:
    """Raises SourceError. A server that is too old for such a policy has an empty list."""
    try:
        return read(next(iter(entries(await client.get(POLICY.path(), POLICY.selector), "items")), None))
    except ApiError as error:
        if error.status == 404:
            return {}
        raise


def is_enforcing(bindings: Iterable[Json]) -> bool:
    """Say whether one of these makes the API server refuse what the policy matches."""
    specs = (binding.get("spec") or {} for binding in bindings)
    return any(
        text(spec, "policyName") == NAME and "Deny" in texts(spec, "validationActions") and "matchResources" not in spec
        for spec in specs
    )


async def bind(client: "Client") -> None:
    """Create or repair the binding."""
    await edit_object(client, BINDING, lambda binding: binding | {"spec": _BINDING_SPEC})


async def edit(client: "Client", change: Callable[[Revoked], Revoked]) -> None:
    """Change the newest list. Raises ApproverError."""

    def changed(policy: Json) -> Json:
        # It gets none of the chart's labels, so that nothing which prunes by them takes it along.
        annotations = {_FORMAT_KEY: _FORMAT} | (policy["metadata"].get("annotations") or {})
        if (stored := annotations[_FORMAT_KEY]) != _FORMAT:
            raise ApproverError(f"A later release wrote the list {NAME}, in format {stored!a}. Upgrade csr-approver.")
        if odd := _not_understood(policy):
            raise ApproverError(
                f"The ValidatingAdmissionPolicy {NAME} was edited by hand, and {show(odd)} in it would be lost. "
                f'Make it a line such as "{NODE_PREFIX}NAME", or take it out.'
            )
        metadata = policy["metadata"] | {"annotations": annotations}
        return policy | {"metadata": metadata, "spec": policy_spec(change(read(policy)))}

    await edit_object(client, POLICY, changed)


async def remove_if_empty(client: "Client") -> None:
    """The binding goes first. If someone lists a name meanwhile, either we or they make it again."""
    if (policy := await client.find(POLICY.path(NAME))) and not read(policy):
        await client.delete(BINDING.path(NAME))
        unchanged = {"preconditions": {"resourceVersion": text(policy, "metadata", "resourceVersion")}}
        await client.send_ignoring((404, 409), "DELETE", POLICY.path(NAME), unchanged)
        if await client.find(POLICY.path(NAME)):
            await bind(client)
