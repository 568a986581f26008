"""Does the API server enforce the list of revoked nodes, and can any of them still read a Secret?"""

from collections.abc import Iterator

from approver.commands.doctor.check import Check, Status
from approver.commands.doctor.cluster import Cluster
from approver.commands.revoke.holdings import objects_of
from approver.kube import revoked
from approver.kube.fields import qualified_name, text
from approver.kube.resources import PODS
from approver.model.text import cluster_flag, listing, shell_word, show


def check_revoked(cluster: Cluster) -> Iterator[Check]:
    if not (names := cluster.session.run(revoked.fetch(cluster.caller)).keys()):
        return
    yield Check(Status.OK, f"Revoked: {listing(map(show, sorted(names)), limit=20)}")
    where = cluster_flag(cluster.survey.settings.workload_cluster)

    def again(nodes: list[str]) -> str:
        return f"csr-approver revoke {where}{' '.join(map(shell_word, sorted(set(nodes))[:20]))}"

    if present := [name for name in names if cluster.survey.index.node(name)]:
        yield Check(Status.WARN, f"Revoked, and still has a Node: {listing(present)}. Finish with:", again(present))
    if not revoked.is_enforcing(cluster.objects(revoked.BINDING)):
        message = f"Revoked nodes can write again: the binding {revoked.NAME} is gone or changed. Repair it with:"
        yield Check(Status.FAIL, message, again([min(names)]))
    if pods := cluster.session.run(objects_of(cluster.caller, PODS, names)):
        bound = listing(show(qualified_name(pod)) for pod in pods)
        message = f"A revoked node can read the Secrets of the pods that are bound to its name: {bound}. End that:"
        yield Check(Status.WARN, message, again([text(pod, "spec", "nodeName") for pod in pods]))
