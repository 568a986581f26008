"""`csr-approver doctor`: check that the daemon runs, and its settings, rights and sources."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import click

from approver.commands.doctor import fleet, rights
from approver.commands.doctor.check import Check, Status
from approver.commands.doctor.cluster import Cluster
from approver.commands.doctor.examination import examine
from approver.commands.doctor.joining import left_behind
from approver.commands.doctor.running import check_rollout, check_running
from approver.commands.output import report, table
from approver.commands.output.terminal import emit, emit_data, progress
from approver.commands.reading.daemon_flags import election_of, fleet_guard_of, fleet_of
from approver.commands.reading.inputs import Inputs
from approver.commands.reading.reader import read
from approver.daemon.membership import fleet_settings, single_cluster_settings
from approver.errors import ApiError, ApproverError, MissingSettingsError, SourceError, is_forbidden
from approver.kube.client import Client
from approver.kube.guard import Guard, read_installed
from approver.kube.rights import needed_for
from approver.model.text import printable
from approver.settings.schema import Settings

_SHARED = ("config", "kubeconfig", "context", "cluster", "recover")
_MARKS = {
    Status.OK: ("ok", "green"),
    Status.WARN: ("warn", "yellow"),
    Status.SKIPPED: ("skip", "bright_black"),
    Status.UNCHECKED: ("????", "yellow"),
    Status.FAIL: ("FAIL", "red"),
}


def main(user: str | None, kubelets: bool, output: str, verbose: bool, **given: Any) -> int:
    inputs, document = Inputs(**{key: given[key] for key in _SHARED}, fleet_too=True), None
    try:
        settings = inputs.settings()
    except MissingSettingsError as error:
        if not inputs.install:
            raise
        checks = [Check(Status.FAIL, str(error)), *left_behind(_guards(inputs), Status.FAIL)]
    else:
        flags, document = inputs.daemon_flags[0] if inputs.daemon_flags else given, settings.as_document()
        if output == "text" and verbose:
            emit(f"# Effective settings\n{report.as_yaml(document)}\n")
        try:
            with progress():
                checks = list(_checks(inputs, settings, flags, user, kubelets=kubelets))
        except SourceError as error:
            raise ApproverError(f"Cannot ask the API server: {error}. Check --kubeconfig and --context.") from error
    if inputs.pod_flags:
        checks = list(map(_skipped_if_forbidden, checks))
    summary = {status.lower(): sum(check.status is status for check in checks) for status in Status}
    if output == "text":
        headlines = "".join(f" {check.message}." for check in checks if check.is_headline)
        _show([check for check in checks if verbose or check.status is not Status.OK], summary, headlines)
    else:
        emit_data({"items": [check.as_item() for check in checks], "summary": summary, "settings": document}, output)
    return int(summary["fail"] + summary["unchecked"] > 0)


def _skipped_if_forbidden(check: Check) -> Check:
    is_forbidden_here = check.status is Status.UNCHECKED and is_forbidden(check.message)
    what = check.message.partition(": ")[0]
    return Check(Status.SKIPPED, f"{what}: the pod's account has no right to") if is_forbidden_here else check


def _show(checks: list[Check], summary: dict[str, int], headlines: str) -> None:
    for check in checks:
        mark, colour = _MARKS[check.status]
        emit(click.style(f"{mark:<5}", fg=colour) + table.wrap(check.message, " " * 5)[5:])
        for line in check.remedy.splitlines():
            emit(f"       {printable(line)}")
    verdict = "Not all could be checked." if summary["unchecked"] else "The daemon can do its job."
    counts = {
        "Checks failed": "fail",
        "Not checked": "unchecked",
        "Skipped": "skipped",
        "Warnings": "warn",
        "Checks passed": "ok",
    }
    tally = "".join(f" {words}: {summary[key]}." for words, key in counts.items() if summary[key])
    emit("\n" * bool(checks) + f"{'Something is wrong.' if summary['fail'] else verdict}{tally}{headlines}")


def _checks(
    inputs: Inputs, settings: Settings, flags: dict[str, Any], user: str | None, *, kubelets: bool
) -> Iterator[Check]:
    session, install, scope = inputs.session, inputs.install, fleet_of(flags)
    election = election_of(flags, install.namespace if install else "")
    is_its_pod = bool(inputs.pod_flags) and election is None
    yield (
        running := Check(Status.OK, "This is the daemon's own pod")
        if is_its_pod
        else check_running(session, install, election)
    )
    yield from check_rollout(install)
    if running.status is not Status.OK:
        yield from left_behind(_guards(inputs), running.status)
    daemon = _as_daemon(inputs, user)
    if daemon is None:
        yield Check(Status.UNCHECKED, "The daemon's rights were not checked, as you may not act as its account")
    rules = [*(election.rules if election else ()), *needed_for(metrics_auth=flags["metrics_auth"])]
    if scope and not inputs.cluster:
        rules += fleet.fleet_rules(fleet_settings(settings), scope, dry_run=flags["dry_run"])
    yield from (rights.check_right(session, daemon, rule) for rule in rules if daemon)
    if scope and not inputs.cluster:
        mode = fleet_guard_of(flags).under(settings).mode
        yield from fleet.check_clusters(session, daemon or session.client, scope, mode)
        return
    reader = inputs.client if inputs.cluster else daemon or session.client
    survey = inputs.run(read(inputs.live(single_cluster_settings(settings), reader), None))
    cluster = Cluster(survey, session, inputs.client, reader if daemon or inputs.cluster else None)
    yield from examine(
        cluster, dry_run=flags["dry_run"], kubelets=kubelets, has_leader=running.status is not Status.FAIL
    )


def _guards(inputs: Inputs) -> list[Guard]:
    with suppress(SourceError):  # The check of who else can approve reports that.
        return inputs.session.run(read_installed(inputs.client))
    return []


def _as_daemon(inputs: Inputs, user: str | None) -> Client | None:
    """Return a client with the daemon's rights, or None if the caller may not borrow them."""
    caller = inputs.session.client
    if user or not inputs.install:
        return caller.acting_as(user) if user else caller
    daemon = caller.acting_as(inputs.install.user)
    try:
        inputs.session.run(daemon.get("/version"))
    except ApiError:
        return None
    return daemon
