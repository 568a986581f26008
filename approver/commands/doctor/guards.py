"""Does a guard keep nodes out, because it refuses the daemon or because no daemon runs?"""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from approver.commands.doctor.check import Check, Status
from approver.commands.reading.session import Session
from approver.errors import SourceError
from approver.kube.access import Identity, own_identity
from approver.kube.client import Client
from approver.kube.guard import Guard, Mode, read_installed, removal_command
from approver.model.text import listing, show


def refusing(guards: Sequence[Guard], daemon: Identity) -> Iterator[Check]:
    if names := [guard.name for guard in guards if guard.mode is Mode.DENY and not guard.allows(daemon)]:
        message = (
            f"The guard {listing(map(show, names))} refuses the approvals of {show(daemon.name)}. If it is left over "
            "from another install or user, remove it:"
        )
        yield Check(Status.FAIL, message, removal_command(names))


def check_guards_allow(session: Session, caller: Client, daemon: Client) -> Iterator[Check]:
    with suppress(SourceError):  # The check for other approvers says so if the guards cannot be read.
        yield from refusing(session.run(read_installed(caller)), session.run(own_identity(daemon)))


def check_guard_left_behind(session: Session, client: Client, severity: Status) -> Iterator[Check]:
    """Call this if no daemon was found at work. The guard is cluster-wide, so it outlives a deleted namespace."""
    with suppress(SourceError):
        if denying := [guard.name for guard in session.run(read_installed(client)) if guard.mode is Mode.DENY]:
            message = (
                f"The guard {listing(map(show, denying))} lets only csr-approver approve, so no node can join while "
                "csr-approver does not run. Start it again, or remove the guard:"
            )
            yield Check(severity, message, removal_command(denying))
