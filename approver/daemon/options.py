"""How to run, as opposed to how to decide."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from approver.daemon.membership import Scope
from approver.deciding.duties import Duties
from approver.kube.guard import Guard
from approver.kube.lease import Election


@dataclass(frozen=True)
class Options(Duties):
    """The flags of `run`."""

    once: bool = False
    timeout: float = 300
    certificate_interval: float = 0
    election: Election | None = None
    health_address: tuple[str, int] | None = None
    metrics_address: tuple[str, int] | None = None
    metrics_tls: tuple[Path, Path] | None = None
    metrics_auth: bool = False
    metrics_tls_1_3: bool = False
    """Refuse older versions."""
    fleet: Scope | None = None
    fleet_guard: Guard = field(default_factory=lambda: Guard("csr-approver-fleet"))
    withheld: Mapping[str, str] | None = None
    """Set if the settings are an installed daemon's, whose files need not be here: the sources not to read, and why."""
