"""Is the installed daemon at work?"""

from collections.abc import Iterator

from approver.commands.doctor.check import Check, Status
from approver.commands.reading.installs import Install, leader_of
from approver.commands.reading.session import Session
from approver.errors import SourceError
from approver.kube.fields import dig, number
from approver.kube.lease import Election
from approver.model.text import show


def check_running(session: Session, install: Install | None, election: Election | None) -> Check:
    """Check that a replica renews the Lease, which tells more than its Deployment's status."""
    ready = install and number(install.deployment, "status", "readyReplicas")
    look = f"kubectl -n {install.namespace} describe pods -l app.kubernetes.io/name=csr-approver" if install else ""
    if election is None:
        if install is None or install.deployment is None:
            return Check(Status.WARN, "No installed daemon was found")
        return Check(Status.OK, f"Pods that are ready: {ready}") if ready else Check(Status.FAIL, "No pod runs:", look)
    name = f"{election.namespace}/{election.name}"
    try:
        holder = leader_of(session, election)
    except SourceError as error:
        return Check(Status.UNCHECKED, f"Cannot tell whether a replica leads: {error}")
    if holder:
        return Check(Status.OK, f"{show(holder)} leads, by the Lease {name}")
    pods = "No pod runs, and no" if install and not ready else "No"
    return Check(Status.FAIL, f"{pods} replica holds the Lease {name}, so nothing is approved", look)


def check_rollout(install: Install | None) -> Iterator[Check]:
    """Every other check reads the new settings, which old pods do not have."""
    status = dig(install.deployment, "status") if install else None
    if install and (old := (number(status, "replicas") or 0) - (number(status, "updatedReplicas") or 0)) > 0:
        message = f"The rollout is not finished: {old} old pods still decide, with their old settings. To see why:"
        yield Check(Status.FAIL, message, f"kubectl -n {install.namespace} describe deployment/{install.name}")
