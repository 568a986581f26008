from typing import Any

import click

from approver.cli import options
from approver.errors import InputError


@click.command("remove-guards")
@options.cluster
@options.duties
def remove_guards(config: str | None, kubeconfig: str | None, context: str | None, **given: Any) -> int:
    """Take a fleet's guards out of its workload clusters.

    `helm uninstall` runs this. It keeps the daemon from leading for a minute, after which a daemon that still runs
    puts the guards back. It finds an installed fleet by itself; otherwise give it the flags that `run` gets. Exits
    with 1 if a cluster could not be reached.

    \b
    Example:
      csr-approver remove-guards
    """
    from approver.commands import remove_guards as unguarding
    from approver.commands.output.terminal import emit
    from approver.commands.reading.daemon_flags import election_of, fleet_guard_of, fleet_of
    from approver.commands.reading.inputs import Inputs
    from approver.model.text import printable

    inputs, flags, namespace = Inputs(config, kubeconfig, context, all_clusters=True), given, ""
    if not given["fleet"] and inputs.install and inputs.daemon_flags:
        flags, namespace = inputs.daemon_flags[0], inputs.install.namespace
    if (scope := fleet_of(flags)) is None:
        raise InputError("No fleet is installed here. Give --fleet and the other flags that `run` gets.")
    if given["dry_run"]:
        raise InputError("remove-guards has no dry run. `csr-approver doctor` shows which clusters are guarded.")
    name, election = fleet_guard_of(flags, namespace).name, election_of(flags, namespace)
    work = unguarding.remove_guards(inputs.session.client, scope, name, election, lambda line: emit(printable(line)))
    left = inputs.session.run(work)
    emit(f"Clusters that may still have the guard: {left}." if left else f"No cluster has the guard {name}.")
    return int(left > 0)
