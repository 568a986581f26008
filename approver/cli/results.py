"""Print verdicts the same way for audit, forecast and `run --once`."""

from collections.abc import Sequence

from approver.cli.terminal import emit, emit_data
from approver.commands import report, table
from approver.engine.judging import Judgement
from approver.model.names import matches


def select(judgements: Sequence[Judgement], nodes: tuple[str, ...], verdicts: tuple[str, ...]) -> list[Judgement]:
    return [
        judgement
        for judgement in judgements
        if (not nodes or matches(judgement.request.node or "", nodes))
        and (not verdicts or judgement.decision.verdict in verdicts)
    ]


def show(judgements: Sequence[Judgement], now: float, output: str, *, empty: str, closing: Sequence[str] = ()) -> int:
    """Print the verdicts, and return the exit status."""
    if output in ("json", "yaml"):
        emit_data(report.as_report(judgements), output)
    else:
        body = table.render(judgements, now, wide=output == "wide") if judgements else empty
        emit("\n\n".join([body, *map(table.wrap, closing)]))
    return report.exit_status(judgements)
