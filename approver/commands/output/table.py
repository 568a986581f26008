"""Verdicts as a table in kubectl's manner, with a summary and what to do."""

import textwrap
from collections import defaultdict
from collections.abc import Sequence

import click

from approver.commands.output.report import Row, summarise
from approver.kube.fields import Json
from approver.model.decision import Decision, Verdict
from approver.model.request import State
from approver.model.text import cluster_flag, printable, shell_word
from approver.model.times import format_age

WIDTH = 100
COLOURS = {Verdict.APPROVE: "green", Verdict.WAIT: "yellow", Verdict.DENY: "red", Verdict.IGNORE: "bright_black"}
_HEADINGS = ["NAME", "AGE", "KIND", "NODE", "VERDICT", "REASON"]
_NAME, _NODE, _VERDICT = 0, 3, 4
_GAP = 2
_EXAMPLES = 3


def render(judgements: Sequence[Row], now: float, *, wide: bool) -> str:
    counts = ", ".join(f"{count} {verdict}" for verdict, count in summarise(judgements).items())
    return "\n\n".join([_table(judgements, now, wide=wide), f"Summary: {counts}", *_advice(judgements)])


def wrap(text: str, first: str = "", rest: str = "") -> str:
    return textwrap.fill(
        printable(text), WIDTH, initial_indent=first, subsequent_indent=rest or " " * len(first), break_on_hyphens=False
    )


def _ascii(cell: str) -> str:
    """Escape a cell, so that a character is one column wide."""
    return printable(cell).encode("ascii", "backslashreplace").decode()


def columns(rows: Sequence[Sequence[str]]) -> str:
    cells = [list(map(_ascii, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join((" " * _GAP).join(map(str.ljust, row, widths)).rstrip() for row in cells)


def with_clusters(rows: Sequence[Sequence[str]], items: Sequence[Json]) -> Sequence[Sequence[str]]:
    """Put a CLUSTER column first, if the items are a fleet's. The first row has the headings."""
    clusters = ["CLUSTER", *(item.get("cluster", "") for item in items)]
    return [[cluster, *row] for cluster, row in zip(clusters, rows, strict=True)] if any(clusters[1:]) else rows


def _fold(judgements: Sequence[Row]) -> list[list[Row]]:
    groups: dict[object, list[Row]] = defaultdict(list)
    for judgement in judgements:
        request, decision, cluster, review = judgement
        node = request.node or (request.name,)
        outcome = decision.kind, decision.verdict, decision.reason, decision.head_start
        groups[cluster, node, outcome, request.state, review].append(judgement)
    return list(groups.values())


def _table(judgements: Sequence[Row], now: float, *, wide: bool) -> str:
    groups = [[judgement] for judgement in judgements] if wide else _fold(judgements)
    # The verdict is what we think. What happened to the request gets a column as soon as that is something else.
    has_state = wide or any(row.request.state is not State.PENDING for row in judgements)
    has_joins = any(row.decision.head_start for row in judgements)
    rows = [_HEADINGS + ["STATE"] * has_state + ["HEAD-START"] * has_joins + ["REQUESTER", "MESSAGE"] * wide]
    clusters = ["CLUSTER", *(group[0].cluster for group in groups)]
    for group in groups:
        request, decision, _, review = group[0]
        name = request.name + (f" (x{len(group)})" if len(group) > 1 else "")
        age = format_age(now - request.created)
        row = [name, age, decision.kind or "-", request.node or "-", decision.verdict, decision.reason]
        row += [f"{request.state},{review}".rstrip(",")] * has_state
        row += [decision.head_start.state if decision.head_start else "-"] * has_joins
        row += [request.username, decision.message] * wide
        rows.append(list(map(_ascii, row)))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    while not wide and sum(widths) + _GAP * (len(widths) - 1) > WIDTH:
        widths[max(_NAME, _NODE, key=lambda column: widths[column])] -= 1
    lines = []
    cluster_width = max(map(len, clusters)) + _GAP if any(clusters[1:]) else 0
    for row, cluster in zip(rows, clusters, strict=True):
        cells = [_shorten(cell, width).ljust(width) for cell, width in zip(row, widths, strict=True)]
        if row is not rows[0]:
            cells[_VERDICT] = click.style(cells[_VERDICT], fg=COLOURS[Verdict(row[_VERDICT])])
        lines.append(cluster.ljust(cluster_width)[:cluster_width] + (" " * _GAP).join(cells).rstrip())
    return "\n".join(lines)


def _shorten(text: str, width: int) -> str:
    """Cut from the middle: names differ at the start, and a count or random suffix is at the end."""
    if len(text) <= width:
        return text
    tail = min(9, width // 2)
    return f"{text[: width - tail - 2]}..{text[-tail:]}"


def _advice(judgements: Sequence[Row]) -> list[str]:
    by_hint: dict[str, dict[str, Decision]] = defaultdict(dict)
    for request, decision, cluster, _ in judgements:
        if decision.hint:
            subject = (
                f"{cluster} {request.node or request.name}".strip(" -") if cluster else request.node or request.name
            )
            message = f"{decision.reason} ({subject}): {decision.message}"
            by_hint[decision.without_fix(decision.hint)][message] = decision
    paragraphs = []
    for hint, messages in by_hint.items():
        lines, last_resorts = [], []
        for message, decision in list(messages.items())[:_EXAMPLES]:
            lines.append(wrap(message, rest="    "))
            if decision.fix and decision.hint.startswith(decision.fix.advice):
                lines.append(wrap(decision.fix.advice, "  Fix: "))
            elif decision.fix:
                last_resorts.append(wrap(decision.fix.advice, "  Fix: "))
        if len(messages) > _EXAMPLES:
            lines.append(f"... and {len(messages) - _EXAMPLES} more")
        paragraphs.append("\n".join([*lines, *([wrap(hint, "  Hint: ")] if hint else []), *last_resorts]))
    refused = (row for row in judgements if row.decision.verdict in (Verdict.WAIT, Verdict.DENY) and row.request.signer)
    if example := next(refused, None):
        where = cluster_flag(example.cluster)
        command = f"For one in full: csr-approver explain {where}{shell_word(example.request.name)}"
        paragraphs.append(command if len(command) <= WIDTH else "For one in full: csr-approver explain NAME")
    return paragraphs
