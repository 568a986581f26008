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
from itertools import groupby
from typing import TYPE_CHECKING

from approver.errors import ApiError, ApproverError
from approver.kube.editing import edit_object
from approver.kube.fields import Json, entries, text, texts
from approver.kube.resources import BINDINGS, POLICIES
from approver.model.inventory import Revocation
from approver.model.request import NODE_PREFIX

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
_USER = re.compile(f'"{NODE_PREFIX}([^"]+)"')
_BINDING_SPEC: Json = {"policyName": NAME, "validationActions": ["Deny"]}
_USERNAME = "request.userInfo.username"

Revoked = dict[str, Revocation]


def read(policy: Json | None) -> Revoked:
    """Return the revoked names. A name that someone added to a list by hand counts too."""
    found: Revoked = {}
    for condition in entries(policy, "spec", "matchConditions"):
        record = ("", "", "")
        for line in text(condition, "expression").partition(" in [")[2].splitlines():
            if line.lstrip().startswith("//"):
                record = _read_record(line.lstrip().removeprefix("//"))
            else:
                found |= {name: Revocation(name, *record) for name in _USER.findall(line)}
    return found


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
    everything = {"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["*"], "resources": ["*/*"]}
    refusal = "This node is revoked. For who did that and why, run: csr-approver revoke --list"
    return {
        "failurePolicy": "Fail",
        "matchConstraints": {"resourceRules": [everything]},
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
    """Create or repair the binding. It does nothing until the policy exists, so it can come first."""
    await edit_object(client, BINDING, lambda binding: binding | {"spec": _BINDING_SPEC})


async def edit(client: "Client", change: Callable[[Revoked], Revoked]) -> None:
    """Change the newest list. Raises ApproverError."""

    def changed(policy: Json) -> Json:
        # It gets none of the chart's labels, so that nothing which prunes by them takes it along.
        annotations = {_FORMAT_KEY: _FORMAT} | (policy["metadata"].get("annotations") or {})
        if (stored := annotations[_FORMAT_KEY]) != _FORMAT:
            raise ApproverError(f"A later release wrote the list {NAME}, in format {stored!a}. Upgrade csr-approver.")
        metadata = policy["metadata"] | {"annotations": annotations}
        return policy | {"metadata": metadata, "spec": policy_spec(change(read(policy)))}

    await edit_object(client, POLICY, changed)
