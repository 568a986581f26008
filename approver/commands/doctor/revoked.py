"""Does the API server enforce the list of revoked nodes, and can any of them still read a Secret?"""

from collections.abc import Iterator
from dataclasses import replace

from approver.commands.doctor.check import Check, Status
from approver.commands.doctor.cluster import Cluster
from approver.commands.revoke.holdings import objects_of
from approver.kube import revoked
from approver.kube.fields import qualified_name, text
from approver.kube.resources import PODS
from approver.model.text import cluster_flag, listing, shell_word, show


def check_revoked(cluster: Cluster) -> Iterator[Check]:
    policy = next(iter(cluster.objects(replace(revoked.POLICY, custom=True, version=""))), {})
    if not (names := revoked.read(policy).keys()):
        return
    yield Check(Status.OK, f"Revoked: {listing(map(show, sorted(names)), limit=20)}")
    where = cluster_flag(cluster.survey.settings.workload_cluster)

    def again(nodes: list[str]) -> str:
        return f"csr-approver revoke {where}{' '.join(map(shell_word, sorted(set(nodes))[:20]))}"

    if present := [name for name in names if cluster.survey.index.node(name)]:
        yield Check(Status.WARN, f"Revoked, and still has a Node: {listing(present)}. Finish with:", again(present))
    is_bound = revoked.is_enforcing(cluster.objects(revoked.BINDING))
    if why := revoked.why_narrowed(policy) if is_bound else "its binding is gone or changed":
        message = f"Revoked nodes can write again, as the policy {revoked.NAME} was edited: {why}. Repair it with:"
        yield Check(Status.FAIL, message, again([min(names)]))
    if pods := cluster.session.run(objects_of(cluster.caller, PODS, names)):
        bound = listing(show(qualified_name(pod)) for pod in pods)
        message = f"A revoked node can read the Secrets of the pods that are bound to its name: {bound}. End that:"
        yield Check(Status.WARN, message, again([text(pod, "spec", "nodeName") for pod in pods]))
