"""A line for each cluster of a fleet."""

import asyncio
from collections.abc import Iterator
from contextlib import aclosing
from dataclasses import replace

from approver.commands.doctor.check import Check, Status
from approver.commands.session import Session
from approver.engine import catalog
from approver.engine.fleet import (
    ClusterName,
    Scope,
    is_in_management_cluster,
    is_paused,
    read_kubeconfig,
    workload_client,
)
from approver.errors import ApproverError, cause_of
from approver.kube.access import Rule, refused_verbs, rule_for
from approver.kube.client import Client
from approver.kube.events import EVENTS
from approver.kube.fields import Json
from approver.kube.resources import CSRS, SECRETS
from approver.settings import Settings

_AT_ONCE = 20


def fleet_rules(settings: Settings, scope: Scope, *, dry_run: bool) -> Iterator[Rule]:
    """List what the daemon needs in the management cluster."""
    shared = [feed.resource for feed in catalog.feeds(settings) if is_in_management_cluster(feed)]
    for clusters in scope.clusters:
        for resource in (clusters, *shared):
            yield rule_for(replace(resource, namespace=clusters.namespace), "list", "watch")
        yield rule_for(replace(SECRETS, namespace=clusters.namespace), "get")
        if not dry_run:
            yield rule_for(replace(EVENTS, namespace=clusters.namespace), "create")


def check_clusters(session: Session, management: Client, scope: Scope) -> list[Check]:
    clusters = [cluster for resource in scope.clusters for cluster in session.items(resource, management)]
    slots = asyncio.Semaphore(_AT_ONCE)

    async def check(cluster: Json) -> Check:
        async with slots:
            return await _check(management, cluster)

    async def check_all() -> list[Check]:
        return await asyncio.gather(*map(check, clusters))

    return session.run(check_all()) or [Check(Status.WARN, "No Cluster is in the fleet")]


async def _check(management: Client, cluster: Json) -> Check:
    name = ClusterName.of(cluster)
    if is_paused(cluster):
        return Check(Status.OK, f"{name} is paused, and is left alone")
    try:
        async with aclosing(workload_client(await read_kubeconfig(management, name), name)) as workload:
            if await refused_verbs(workload, Rule(CSRS.group, f"{CSRS.plural}/approval", ("update",))):
                return Check(Status.FAIL, f"{name}: its kubeconfig may not approve requests")
    except ApproverError as error:
        return Check(Status.FAIL, f"{name} cannot be reached: {cause_of(error)}")
    return Check(Status.OK, f"{name} can be reached")
