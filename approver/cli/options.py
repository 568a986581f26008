"""Options that several commands share. Every option has a CSR_APPROVER_* variable."""

import re
from collections.abc import Callable
from typing import Any, TypeVar

import click

from approver.kube.selectors import parse_selector
from approver.model.names import normalise
from approver.model.times import parse_duration, parse_time

F = TypeVar("F", bound=Callable[..., Any])


def option(*names: str, aliases: tuple[str, ...] = (), **settings: Any) -> Callable[[F], F]:
    """Declare an option. `aliases` are other environment variables that set it, if ours is not set."""
    long = next(name for name in names if name.startswith("--"))
    variable = "CSR_APPROVER_" + long.removeprefix("--").upper().replace("-", "_")
    return click.option(*names, envvar=[variable, *aliases], **settings)


def switch(*names: str, **settings: Any) -> Callable[[F], F]:
    """Declare a flag that also takes =true or =false, as Go's do."""
    return option(*names, type=click.BOOL, is_flag=False, flag_value=True, metavar="[=BOOL]", **settings)


def combine(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    def apply(command: F) -> F:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def duration(value: str | float) -> float:
    return parse_duration(value) if isinstance(value, str) else value


def time(value: str) -> float:
    return parse_time(value)


def glob(value: str) -> str:
    return normalise(value)


def output(*formats: str) -> Callable[[F], F]:
    return option(
        "-o",
        "--output",
        type=click.Choice(formats, case_sensitive=False),
        default=formats[0],
        show_default=True,
        help="Format.",
    )


def cluster_name(value: str) -> tuple[str, str]:
    if not re.fullmatch(r"[a-z0-9-]+/[a-z0-9.-]+", value):
        raise ValueError("it should be like NAMESPACE/NAME")
    namespace, _, name = value.partition("/")
    return namespace, name


def selector(value: str) -> str:
    parse_selector(value)
    return value


def guard_mode(value: str) -> str:
    # YAML reads a bare Off as false.
    modes = {mode.lower(): mode for mode in ("Off", "HeadStart", "Audit", "Deny")} | {"false": "Off"}
    if value.lower() not in modes:
        raise ValueError("it should be Off, HeadStart, Audit or Deny")
    return modes[value.lower()]


connection = combine(
    option("--kubeconfig", metavar="FILE", help="By default as for kubectl; `run` prefers a pod's account."),
    option("--context", metavar="NAME", help="Context in the kubeconfig."),
)
cluster = combine(
    option("--config", metavar="FILE", help="Settings file, or configmap:NAMESPACE/NAME. By default the install's."),
    connection,
)
all_clusters = option("--all-clusters", is_flag=True, help="Every cluster of a fleet.")
workload = option(
    "--cluster",
    type=cluster_name,
    metavar="NAMESPACE/NAME",
    help="One cluster of a fleet, reached through the management cluster.",
)
dumps = combine(
    option(
        "-f",
        "--filename",
        "files",
        multiple=True,
        type=click.Path(readable=False),
        help="Read a dump instead of the cluster: a file, folder, archive or -. Repeatable.",
    ),
    option("--now", type=time, help="Judge as of this time. With -f, by default the newest in the input."),
)
nodes = option("--node", "nodes", type=glob, multiple=True, help="Only nodes that match. Repeatable.")
verdicts = option(
    "--verdict",
    "verdicts",
    type=click.Choice(["approve", "wait", "deny", "ignore"], case_sensitive=False),
    multiple=True,
    help="Only this verdict. Repeatable.",
)
verbose = option("-v", "--verbose", is_flag=True, help="Also show what passed, and the details.")
recover = option("--recover", is_flag=True, help="Let silent nodes join again under their old names.")
# These options of `run` change which rights it needs, so `doctor` takes them too.
duties = combine(
    option("--dry-run", is_flag=True, help="Decide, log and export metrics, but write nothing."),
    switch("--leader-elect", help="Decide only while holding a Lease."),
    option("--leader-elect-resource-namespace", metavar="NAME", help="By default the pod's, else kube-system."),
    option("--leader-elect-resource-name", metavar="NAME", default="csr-approver", show_default=True),
    option("--fleet", is_flag=True, help="Approve for every Cluster of this Cluster API management cluster."),
    option("--fleet-namespace", multiple=True, metavar="NAME", help="Only Clusters in this namespace. Repeatable."),
    option("--fleet-selector", type=selector, help="Only Clusters with these labels."),
    option(
        "--fleet-guard",
        type=guard_mode,
        default="HeadStart",
        metavar="Off|HeadStart|Audit|Deny",
        help="What to keep in each workload cluster: the head start (the default), a guard, or nothing.",
    ),
    option(
        "--fleet-guard-allowed-user", multiple=True, metavar="NAME", help="A user who passes the guard. Repeatable."
    ),
    option(
        "--fleet-guard-allowed-group",
        multiple=True,
        metavar="NAME",
        help="A group that passes the guard. Repeatable. By default the administrators' groups.",
    ),
    option("--metrics-auth", is_flag=True, help="Let only callers who may get /metrics read them."),
)
