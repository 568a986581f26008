"""Read the flags that say what the daemon does. `run` and `doctor` share them."""

from hashlib import sha256
from pathlib import Path
from typing import Any

from approver.daemon.membership import Scope
from approver.errors import InputError
from approver.kube.guard import ADMINISTRATORS, Guard, Mode
from approver.kube.lease import Election

_NAMESPACE_FILE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
_TIMINGS = ("lease_duration", "renew_deadline", "retry_period")


def _own_namespace() -> str:
    return _NAMESPACE_FILE.read_text().strip() if _NAMESPACE_FILE.is_file() else "kube-system"


def election_of(flags: dict[str, Any], namespace: str = "") -> Election | None:
    """Return the Lease that these flags ask for. Give `namespace` if they are an installed daemon's, and not ours."""
    # A dry run must not take the Lease from the real approver, and --once must work beside a dead one.
    if not flags["leader_elect"] or flags["dry_run"] or flags.get("once"):
        return None
    return Election(
        flags["leader_elect_resource_namespace"] or namespace or _own_namespace(),
        flags["leader_elect_resource_name"],
        **{timing: flags[f"leader_elect_{timing}"] for timing in _TIMINGS if f"leader_elect_{timing}" in flags},
    )


def fleet_of(flags: dict[str, Any]) -> Scope | None:
    wants_guard = flags["fleet_guard"] in (Mode.AUDIT, Mode.DENY)
    if not flags["fleet"] and (flags["fleet_namespace"] or flags["fleet_selector"] or wants_guard):
        raise InputError("--fleet-namespace, --fleet-selector and --fleet-guard need --fleet.")
    namespaces = tuple(name for value in flags["fleet_namespace"] for name in value.split(",") if name)
    return Scope(namespaces, flags["fleet_selector"] or "") if flags["fleet"] else None


def fleet_guard_of(flags: dict[str, Any], namespace: str = "") -> Guard:
    """Name the guard after what sets this part of a fleet apart from the others: its Lease, or else its scope."""
    if flags["leader_elect"]:
        namespace = flags["leader_elect_resource_namespace"] or namespace or _own_namespace()
        owner = f"{namespace}.{flags['leader_elect_resource_name']}"
    else:
        scope = fleet_of(flags) or Scope()
        owner = sha256(" ".join([*sorted(scope.namespaces), scope.selector]).encode()).hexdigest()[:10]
    groups = tuple(filter(None, flags["fleet_guard_allowed_group"] or ADMINISTRATORS))
    return Guard(f"csr-approver-fleet.{owner}", Mode(flags["fleet_guard"]), flags["fleet_guard_allowed_user"], groups)
