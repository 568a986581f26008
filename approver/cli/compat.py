"""Let `run` take the flags of cluster-machine-approver and kubelet-csr-approver."""

from typing import Any

import click

from approver.cli.options import F, combine, option, switch
from approver.commands.reading.other_approvers import ALSO_VARIABLES, FLAGS_ONLY, THEIR_PROGRAM, metrics_address


def hidden_options(command: F) -> F:
    declared: list[Any] = [option("--api-group-version", multiple=True, hidden=True)]
    for name, kind in (ALSO_VARIABLES | FLAGS_ONLY).items():
        aliases = (name.upper().replace("-", "_"),) if name in ALSO_VARIABLES else ()
        common: dict[str, Any] = {"aliases": aliases, "hidden": True, "default": None}
        declared.append(
            switch(f"--{name}", **common) if kind is click.BOOL else option(f"--{name}", type=kind, **common)
        )
    return combine(*declared)(command)


def defaults_of(program: str) -> dict[str, Any]:
    """Under cluster-machine-approver's name, `run` has that tool's defaults, on which its Deployment relies."""
    if program != THEIR_PROGRAM:
        return {}
    return {
        "leader_elect": True,
        "leader_elect_resource_name": "cluster-machine-approver-leader",
        "leader_elect_resource_namespace": "openshift-cluster-machine-approver",
        "leader_elect_lease_duration": "137s",
        "leader_elect_renew_deadline": "107s",
        "leader_elect_retry_period": "26s",
        "metrics_bind_address": metrics_address() or "127.0.0.1:9191",
        "health_probe_bind_address": "0",
    }
