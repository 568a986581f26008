"""Does the head start work? The API server lets a join through if the policy has an error, and tells nobody."""

import json
from collections.abc import Iterator

from approver.commands.doctor.check import Check, Status
from approver.commands.doctor.cluster import Cluster
from approver.errors import ApiError
from approver.kube import guard
from approver.kube.client import Client
from approver.kube.csr import keep_for_writing
from approver.kube.fields import Json
from approver.kube.request_api import approval_path
from approver.model.request import HEAD_START_SECONDS, HELD_ANNOTATION, Request, State
from approver.model.text import listing, shell_word, show

_MOST_NAMED = 20


def check_head_start(cluster: Cluster, *, has_leader: bool) -> Iterator[Check]:
    if not (installed := [found for found in cluster.guards if found.mode is guard.Mode.HEAD_START]):
        return
    if old := [show(found.name) for found in installed if not found.knows_passes]:
        message = (
            f"The head start {listing(old)} is from an earlier release. It delays every join, and gives csr-approver "
            f"less than {HEAD_START_SECONDS}s to hold a bad one"
        )
        yield Check(Status.WARN, message, "Upgrade the chart, or apply this release's manifests.")
    held = [r for r in cluster.survey.in_state(State.PENDING) if r.is_join and r.held_for is not None]
    if held:
        yield _try_to_approve(cluster, held[0])
    if held and not has_leader:
        yield _nobody_to_end(held)


def _try_to_approve(cluster: Cluster, request: Request) -> Check:
    obj, name, refusal = cluster.survey.request_objects[request.name], show(request.name), ""
    # It runs as one of these two users, and only that one need have the right to approve.
    for user in guard.CONTROLLER_MANAGER:
        try:
            cluster.session.run(_approve_in_a_dry_run(cluster.caller.acting_as(user), obj))
        except ApiError as error:
            if guard.HELD_REFUSAL in str(error) or guard.named_in(str(error)):
                return Check(Status.OK, f"In a dry run, kube-controller-manager could not approve the held join {name}")
            refusal = refusal or str(error)
        else:
            message = f"The head start does not work: in a dry run, {user} could approve the held join {name}"
            look = f"kubectl describe validatingadmissionpolicy,validatingadmissionpolicybinding -l {guard.SELECTOR}"
            return Check(Status.FAIL, f"{message}. Look for an edit or an error in its policy:", look)
    return Check(Status.WARN, f"The head start was not tried on the held join {name}: {refusal}")


async def _approve_in_a_dry_run(client: Client, obj: Json) -> None:
    body = keep_for_writing(obj) + json.dumps({"type": "Approved", "status": "True"}) + "]}}"
    await client.send("PUT", f"{approval_path(obj['metadata']['name'])}?dryRun=All", body.encode())


def _nobody_to_end(held: list[Request]) -> Check:
    names = listing(show(request.name) for request in held)
    message = (
        f"No replica leads, so these joins stay held even once their cause is gone: {names}. "
        "Start csr-approver, or have the holds judged again from here. To let a join in unchecked, take its hold off:"
    )
    lines = (f"kubectl annotate csr {shell_word(r.name)} {HELD_ANNOTATION}-" for r in held[:_MOST_NAMED])
    return Check(Status.WARN, message, "\n".join(["csr-approver run --once", *lines]))
