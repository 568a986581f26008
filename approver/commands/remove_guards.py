"""`csr-approver remove-guards`: take a fleet's guards out of its workload clusters, before it is uninstalled."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager, suppress
from typing import Any

from approver.clock import SYSTEM_CLOCK
from approver.commands.output.terminal import emit
from approver.commands.reading.daemon_flags import election_of, fleet_guard_of, fleet_of
from approver.commands.reading.fleet import for_each_cluster
from approver.commands.reading.inputs import Inputs
from approver.daemon.membership import ClusterName, NoKubeconfigError, Scope, read_kubeconfig, workload_client
from approver.errors import ApiError, ApproverError, InputError, SourceError, cause_of
from approver.kube import guard
from approver.kube.client import Client
from approver.kube.fields import Json, text
from approver.kube.lease import Election
from approver.kube.listing import list_all
from approver.model.text import printable
from approver.model.times import format_time

HOLD_SECONDS = 60
"""Long enough for Helm to delete the daemon afterwards."""
_HOLDER = "csr-approver remove-guards"


def main(config: str | None, kubeconfig: str | None, context: str | None, **given: Any) -> int:
    inputs, flags, namespace = Inputs(config, kubeconfig, context, all_clusters=True), given, ""
    if not given["fleet"] and inputs.daemon_flags:
        flags, namespace = inputs.daemon_flags[0], inputs.install.namespace if inputs.install else ""
    if (scope := fleet_of(flags)) is None:
        raise InputError("No fleet is installed here. Give --fleet and the other flags that `run` gets.")
    if given["dry_run"]:
        raise InputError("remove-guards has no dry run. `csr-approver doctor` shows which clusters are guarded.")
    name, election = fleet_guard_of(flags, namespace).name, election_of(flags, namespace)
    work = remove_guards(inputs.session.client, scope, name, election, lambda line: emit(printable(line)))
    left = inputs.session.run(work)
    emit(f"Clusters that may still have the guard: {left}." if left else f"No cluster has the guard {name}.")
    return int(left > 0)


async def remove_guards(
    management: Client, scope: Scope, name: str, election: Election | None, report: Callable[[str], None]
) -> int:
    """Return how many clusters of the fleet may still have the guard. Raises SourceError."""

    async def remove(cluster: Json) -> bool:
        where = ClusterName.of(cluster)
        try:
            async with aclosing(workload_client(await read_kubeconfig(management, where), where)) as workload:
                if await guard.remove(workload, name):
                    report(f"{where}: removed the guard.")
        except NoKubeconfigError:
            pass  # It has no control plane yet.
        except ApproverError as error:
            # One outside the selector has the guard only if it left while the daemon was down.
            when = "In that cluster" if scope.selects(cluster) else "If it was once in this fleet, in that cluster"
            report(f"{where}: {cause_of(error)}. {when}, run: {guard.removal_command([name])}")
            return scope.selects(cluster)
        return False

    clusters = [obj for resource in scope.whatever_their_labels async for obj in list_all(management, resource)]
    async with _daemon_held_off(management, election):
        return sum(await for_each_cluster(clusters, remove))


@asynccontextmanager
async def _daemon_held_off(client: Client, election: Election | None) -> AsyncIterator[None]:
    """Take the Lease by force, as the leader would put each guard straight back."""
    if election is None:
        yield
        return
    if await _take_lease(client, election):
        await asyncio.sleep(election.renew_deadline)

    async def renew() -> None:
        while True:
            await asyncio.sleep(HOLD_SECONDS / 6)
            with suppress(SourceError):
                await _take_lease(client, election)

    renewing = asyncio.create_task(renew())
    try:
        yield
    finally:
        renewing.cancel()


async def _take_lease(client: Client, election: Election) -> bool:
    """Say whether a replica held it."""
    path = election.resource.path(election.name)
    while lease := await client.find(path):
        now = format_time(SYSTEM_CLOCK.now(), "microseconds")
        ours = {"holderIdentity": _HOLDER, "leaseDurationSeconds": HOLD_SECONDS, "renewTime": now}
        try:
            await client.send("PUT", path, lease | {"spec": lease.get("spec", {}) | ours})
        except ApiError as error:
            if error.status != 409:
                raise
        else:
            return text(lease, "spec", "holderIdentity") not in ("", _HOLDER)
    return False
