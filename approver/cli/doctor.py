from typing import Any

import click

from approver.cli import options


@click.command()
@options.cluster
@options.option("--as", "user", metavar="USER", help="Check this user's rights, such as the daemon's service account.")
@options.duties
@options.recover
def doctor(
    user: str | None,
    dry_run: bool,
    leader_elect: bool | None,
    leader_elect_resource_namespace: str | None,
    leader_elect_resource_name: str,
    metrics_auth: bool,
    **shared: Any,
) -> int:
    """Check settings, rights, sources and bypasses.

    Give it the flags that `run` gets. Exits with 1 if the daemon could not do its job.

    \b
    Examples:
      csr-approver doctor --config config.yaml
      csr-approver doctor --config configmap:csr-approver/csr-approver \\
        --as system:serviceaccount:csr-approver:csr-approver
    """
    from approver.audit import live, permissions, report, table
    from approver.audit.doctor import Doctor, Status
    from approver.cli.inputs import Inputs
    from approver.cli.terminal import emit, progress
    from approver.errors import ApproverError, SourceError
    from approver.kube.lease import Election
    from approver.model.text import printable

    inputs = Inputs(**shared)
    settings, caller = inputs.settings(), inputs.client
    daemon = caller.acting_as(user) if user else caller
    election = Election(leader_elect_resource_namespace or options.own_namespace(), leader_elect_resource_name)
    rules = permissions.own_rules(
        settings, election if leader_elect else None, dry_run=dry_run, metrics_auth=metrics_auth
    )
    emit(f"# Effective settings\n{report.as_yaml(settings.as_document())}\n")
    with progress():
        survey = live.survey_cluster(inputs.session, daemon, settings, remote=inputs.is_remote, tap=lambda *_: None)
        try:
            checks = list(Doctor(survey, inputs.session, daemon, caller).examine(rules))
        except SourceError as error:
            raise ApproverError(f"Cannot ask the API server: {error}. Check --kubeconfig and --context.") from error
    colours = {Status.OK: "green", Status.WARN: "yellow", Status.FAIL: "red"}
    for status, message, remedy in checks:
        emit(click.style(f"{status:<5}", fg=colours[status]) + table.wrap(message, " " * 5)[5:])
        if remedy:
            emit(f"       {printable(remedy)}")
    failures = sum(check.status is Status.FAIL for check in checks)
    emit(
        f"\nThe daemon could not do its job. Checks failed: {failures}." if failures else "\nThe daemon can do its job."
    )
    return int(failures > 0)
