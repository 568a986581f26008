"""A line for each cluster of a fleet."""

from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing
from dataclasses import replace

from approver.commands.doctor.check import Check, Status
from approver.commands.doctor.joining import refusing, why_no_policy_holds
from approver.commands.reading.fleet import for_each_cluster, list_clusters
from approver.commands.reading.session import Session
from approver.daemon.membership import (
    ClusterName,
    Scope,
    is_paused,
    read_kubeconfig,
    workload_client,
)
from approver.engine import catalog
from approver.errors import ApiError, ApproverError, cause_of
from approver.kube import guard
from approver.kube.access import Rule, own_identity, refused_verbs, rule_for
from approver.kube.client import Client
from approver.kube.events import EVENTS
from approver.kube.fields import Json
from approver.kube.guard import Mode
from approver.kube.resources import CSRS, SECRETS
from approver.settings.schema import Settings


def fleet_rules(settings: Settings, scope: Scope, *, dry_run: bool) -> Iterator[Rule]:
    """List what the daemon needs in the management cluster."""
    shared = [feed.resource for feed in catalog.feeds(settings) if catalog.is_in_management_cluster(feed)]
    for clusters in scope.clusters:
        for resource in (clusters, *shared):
            yield rule_for(replace(resource, namespace=clusters.namespace), "list", "watch")
        yield rule_for(replace(SECRETS, namespace=clusters.namespace), "get")
        if not dry_run:
            yield rule_for(replace(EVENTS, namespace=clusters.namespace), "create")


def check_clusters(session: Session, management: Client, scope: Scope, mode: Mode) -> list[Check]:
    async def check(cluster: Json) -> list[Check]:
        name = ClusterName.of(cluster)
        return [found._replace(cluster=str(name)) async for found in _check(management, cluster, mode)]

    clusters = list_clusters(session, management, scope)
    checks = [found for each in session.run(for_each_cluster(clusters, check)) for found in each]
    return checks or [Check(Status.WARN, "No Cluster is in the fleet")]


async def _check(management: Client, cluster: Json, mode: Mode) -> AsyncIterator[Check]:
    name = ClusterName.of(cluster)
    if is_paused(cluster):
        yield Check(Status.OK, f"{name} is paused, and is left alone")
        return
    try:
        async with aclosing(workload_client(await read_kubeconfig(management, name), name)) as workload:
            if await refused_verbs(workload, Rule(CSRS.group, f"{CSRS.plural}/approval", ("update",))):
                yield Check(Status.FAIL, f"{name}: its kubeconfig may not approve requests")
            else:
                yield Check(Status.OK, f"{name} can be reached")
            for check in await _check_guards(workload, name, mode):
                yield check
    except ApproverError as error:
        yield Check(Status.FAIL, f"{name} cannot be reached: {cause_of(error)}")


async def _check_guards(workload: Client, name: ClusterName, mode: Mode) -> list[Check]:
    try:
        guards = await guard.read_installed(workload)
    except ApiError as error:
        if error.status != 403:
            raise
        message = f"{name} may have a guard that refuses its kubeconfig, which may not read admission policies. Look:"
        return [Check(Status.UNCHECKED, message, f"kubectl get validatingadmissionpolicy -l {guard.SELECTOR}")]
    if why := await why_no_policy_holds(workload):
        return [Check(Status.WARN, f"{name} is Open, whatever guard it has: {why}")]
    modes = {found.mode for found in guards}
    if Mode.DENY not in modes:
        if Mode.HEAD_START in modes and mode is not Mode.DENY:
            return [Check(Status.OK, f"{name} has the head start")]
        return [await _why_open(workload, name, mode)]
    refusals = refusing(guards, await own_identity(workload))
    return [check._replace(message=f"{name}: {check.message}") for check in refusals] or [
        Check(Status.OK, f"{name} is Guarded")
    ]


async def _why_open(workload: Client, name: ClusterName, mode: Mode) -> Check:
    if not await guard.has_admission_policies(workload):
        why = f"It is {guard.TOO_OLD}"
    elif mode in (Mode.DENY, Mode.HEAD_START):
        why = f"fleet.guard is {mode}, so look for GuardMissing among the Events of its Cluster"
    else:
        why = "Set fleet.guard to Deny, or to HeadStart if nodeClientCert.disabled is not set"
    return Check(Status.WARN, f"{name} is Open: other approvers can let nodes join. {why}")
