"""Print verdicts the same way for audit, forecast and `run --once`."""

from collections.abc import Iterable, Sequence

from approver.commands.output import report, table
from approver.commands.output.report import Row
from approver.commands.output.terminal import emit, emit_data
from approver.kube.fields import Json
from approver.model.names import matches


def select(rows: Iterable[Row], nodes: tuple[str, ...], verdicts: tuple[str, ...]) -> list[Row]:
    return [
        row
        for row in rows
        if (not nodes or matches(row.request.node or "", nodes)) and (not verdicts or row.decision.verdict in verdicts)
    ]


def show_verdicts(
    rows: Sequence[Row], now: float, output: str, *, empty: str, closing: Sequence[str] = (), more: Json | None = None
) -> int:
    """Print the verdicts, and return the exit status."""
    if output in ("json", "yaml"):
        emit_data(report.as_report(rows) | (more or {}), output)
    else:
        body = table.render(rows, now, wide=output == "wide") if rows else empty
        emit("\n\n".join([body, *map(table.wrap, closing)]))
    return report.exit_status(rows)
