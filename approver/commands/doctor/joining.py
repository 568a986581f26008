"""Who else can let a node join, and can a new node get in at all?"""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from approver.commands.doctor.check import Check, Status
from approver.commands.doctor.cluster import Cluster
from approver.commands.doctor.nodes import check_way_in
from approver.commands.reading import bypasses
from approver.errors import ApiError
from approver.kube.access import Identity, is_allowed, own_identity
from approver.kube.client import Client
from approver.kube.fields import text
from approver.kube.guard import TOO_OLD, Guard, Mode, has_admission_policies, removal_command
from approver.kube.listing import list_all
from approver.kube.resources import NODES
from approver.model.request import ANY_CLIENT_SIGNER
from approver.model.text import listing, shell_word, show


def refusing(guards: Sequence[Guard], daemon: Identity) -> Iterator[Check]:
    if names := [guard.name for guard in guards if guard.mode is Mode.DENY and not guard.allows(daemon)]:
        message = (
            f"The guard {listing(map(show, names))} refuses the approvals of {show(daemon.name)}. If it is left over "
            "from another install or user, remove it:"
        )
        yield Check(Status.FAIL, message, removal_command(names))


def check_guards_allow(cluster: Cluster) -> Iterator[Check]:
    if cluster.daemon and cluster.guards:
        yield from refusing(cluster.guards, cluster.session.run(own_identity(cluster.daemon)))


def left_behind(guards: Sequence[Guard], severity: Status) -> Iterator[Check]:
    """Call this if no daemon was found at work. The guard is cluster-wide, so it outlives a deleted namespace."""
    if denying := [guard.name for guard in guards if guard.mode is Mode.DENY]:
        message = (
            f"The guard {listing(map(show, denying))} lets only csr-approver approve, so no node can join while "
            "csr-approver does not run. Start it again, or remove the guard:"
        )
        yield Check(severity, message, removal_command(denying))


def check_other_approvers(cluster: Cluster) -> Iterator[Check]:
    settings = cluster.survey.settings
    ways = bypasses.find(cluster.guards, cluster.objects, settings)
    others = listing(map(show, bypasses.approvers_for(ANY_CLIENT_SIGNER, cluster.objects)), limit=20)
    yield Check(Status.OK, f"These may approve for {ANY_CLIENT_SIGNER}, which can issue any identity: {others}")
    if why := cluster.session.run(why_no_policy_holds(cluster.caller)):
        yield Check(Status.FAIL if ways.is_guarded else Status.WARN, f"Open: no guard or bound token holds, as {why}")
    elif ways.is_guarded:
        yield Check(Status.OK, "Guarded: only csr-approver and those that the guard allows can approve")
        yield from check_way_in(cluster.survey, ways)
        you = cluster.session.run(own_identity(cluster.caller))
        if not all(guard.allows(you) for guard in cluster.guards if guard.mode is Mode.DENY):
            message = (
                f"The guard would refuse an approval by {show(you.name)}. Administrators may need one in an outage:"
            )
            yield Check(Status.WARN, message, "Add their group to the chart's guard.allowedGroups.")
    elif not ways.bindings:
        yield Check(Status.OK, "No binding lets kube-controller-manager approve bootstrap requests")
    elif ways.has_head_start and settings.policy.deny and not settings.node_client_cert.disabled:
        yield Check(Status.OK, "The head start is on, so csr-approver answers each join first", is_headline=True)
    else:
        why = _why_no_head_start(cluster)
        yield Check(
            Status.WARN,
            f"Open: {ways.sentence}. {why}. Removing the binding works too, until the next `kubeadm upgrade`:",
            f"kubectl delete clusterrolebinding {' '.join(map(shell_word, ways.bindings))}",
        )


async def why_no_policy_holds(client: Client) -> str:
    """Raises SourceError."""
    versions = [text(await client.get("/version"), "gitVersion")]
    versions += [text(node, "status", "nodeInfo", "kubeletVersion") async for node in list_all(client, NODES)]
    if any("+k3s" in version or "+rke2" in version for version in versions):
        return "k3s and RKE2 sign their kubelets' certificates themselves, with no request"
    anything = {"resourceAttributes": {"verb": "delete", "resource": "nodes"}}
    with suppress(ApiError):  # A server that refuses the question does not authorise everything.
        if await is_allowed(client, {"user": "csr-approver-doctor"}, anything):
            return "the API server lets every user do everything. Turn RBAC on"
    return ""


def _why_no_head_start(cluster: Cluster) -> str:
    if not cluster.session.run(has_admission_policies(cluster.caller)):
        return f"This cluster is {TOO_OLD}"
    if not cluster.survey.settings.policy.deny or cluster.survey.settings.node_client_cert.disabled:
        return "No join is held, as policy.deny is false or nodeClientCert.disabled is set"
    if cluster.survey.settings.workload_cluster:
        return "There is no head start. Set fleet.guard to HeadStart or Deny in the chart"
    return "There is no head start, as in a dry run. Install the chart with headStart: true and dryRun: false"
