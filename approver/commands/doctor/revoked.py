"""Does the API server enforce the list of revoked nodes, and can any of them still read a Secret?"""

from collections.abc import Iterator

from approver.commands.doctor.check import Check, Status
from approver.commands.reading.session import Session
from approver.commands.reading.survey import Survey
from approver.commands.revoke.holdings import objects_of
from approver.errors import SourceError, is_forbidden
from approver.kube import revoked
from approver.kube.client import Client
from approver.kube.fields import qualified_name, text
from approver.kube.resources import PODS
from approver.model.text import cluster_flag, listing, shell_word, show


def check_revoked(survey: Survey, session: Session, caller: Client) -> Iterator[Check]:
    """The caller may be allowed to read a list that the daemon is not."""
    try:
        names = session.run(revoked.fetch(caller)).keys()
    except SourceError as error:
        if not is_forbidden(str(error)):
            yield Check(Status.WARN, f"Could not read the list of revoked nodes: {error}")
        return
    if not names:
        return
    yield Check(Status.OK, f"Revoked: {listing(map(show, sorted(names)), limit=20)}")
    cluster = cluster_flag(survey.settings.workload_cluster)

    def again(nodes: list[str]) -> str:
        return f"csr-approver revoke {cluster}{' '.join(map(shell_word, sorted(set(nodes))[:20]))}"

    if present := [name for name in names if survey.index.node(name)]:
        yield Check(Status.WARN, f"Revoked, and still has a Node: {listing(present)}. Finish with:", again(present))
    try:
        if not revoked.is_enforcing(session.items(revoked.BINDING, caller)):
            message = f"Revoked nodes can write again: the binding {revoked.NAME} is gone or changed. Repair it with:"
            yield Check(Status.FAIL, message, again([min(names)]))
        if pods := session.run(objects_of(caller, PODS, names)):
            bound = listing(show(qualified_name(pod)) for pod in pods)
            message = f"A revoked node can read the Secrets of the pods that are bound to its name: {bound}. End that:"
            yield Check(Status.WARN, message, again([text(pod, "spec", "nodeName") for pod in pods]))
    except SourceError as error:
        yield Check(Status.WARN, f"Could not check that revoked nodes are kept out: {error}")
