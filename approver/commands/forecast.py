"""`csr-approver forecast`: find the Nodes whose next serving request would fail."""

from contextlib import suppress
from typing import Any

import click

from approver.clock import SYSTEM_CLOCK
from approver.commands.output import report
from approver.commands.output.terminal import emit, note
from approver.commands.output.verdicts import select, show_verdicts
from approver.commands.reading.dump import HOW_TO_DUMP
from approver.commands.reading.inputs import Inputs
from approver.commands.reading.survey import Survey
from approver.errors import ApiError, ApproverError, SourceError
from approver.kube.access import refused_verbs, rule_for
from approver.model.inventory import Family
from approver.model.sources import Failed
from approver.sources.cluster import api_server, revoked


def main(output: str, nodes: tuple[str, ...], verdicts: tuple[str, ...], **shared: Any) -> int:
    inputs, rows, now = Inputs(**shared), [], SYSTEM_CLOCK.now()
    if inputs.all_clusters and output == "hosts":
        raise click.UsageError("A host list is for one cluster, so -o hosts does not go with --all-clusters.")
    for reading in inputs.surveys(requests=False):
        if (survey := reading.survey) is None:
            rows.append(report.unread_row(reading.cluster, reading.fault, now))
            continue
        if survey.index.health(Family.NODES).error:
            raise ApproverError(
                "A forecast needs the Nodes. Check --kubeconfig and --context, and that you may list them."
            )
        _apply_the_daemons_rights(inputs, survey)
        known, now = {node.name: node for node in survey.index.nodes()}, survey.now
        if inputs.files and not known:
            raise ApproverError(f"{', '.join(inputs.files)}: there are no Nodes in it. {HOW_TO_DUMP}")
        rows += select(report.rows_of(survey.forecast(), reading.cluster), nodes, verdicts)
        if output == "hosts":
            emit(report.draft_hosts((known[row.request.name] for row in rows), now))
            return 0
    return show_verdicts(rows, now, output, empty="No Node matches.")


def _apply_the_daemons_rights(inputs: Inputs, survey: Survey) -> None:
    """Whoever runs this may read more than the daemon, whose requests would then wait."""
    if inputs.install is None or survey.settings.workload_cluster:
        return
    daemon = inputs.client.acting_as(inputs.install.user)
    with suppress(SourceError):  # Only an administrator may act as the daemon.
        for feed in (*api_server.FEEDS, revoked.FEED):
            if inputs.session.run(refused_verbs(daemon, rule := rule_for(feed.resource, "list", "watch"))):
                note(f"Warning: Requests that need {feed.source.scope} will wait. The daemon lacks the rule {rule}.")
                survey.apply(Failed(feed.source.name, str(ApiError(403, "the daemon may not read it"))))
