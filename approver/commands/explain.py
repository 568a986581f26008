"""`csr-approver explain`: how one node is doing, or one request in full."""

from collections.abc import Iterator
from contextlib import suppress
from difflib import get_close_matches
from functools import cache
from typing import Any

import click

from approver.commands.output import report
from approver.commands.output.report import Row, as_yaml
from approver.commands.output.table import COLOURS, wrap
from approver.commands.output.terminal import emit, emit_data
from approver.commands.reading.inputs import Inputs
from approver.commands.reading.origin import Origin
from approver.commands.reading.survey import Survey
from approver.errors import InputError, SourceError
from approver.model import keys
from approver.model.decision import RANK, WAIT_REASONS, Decision, HeadStart, JoinState, Judgement, Reason, Verdict
from approver.model.inventory import Record, Role
from approver.model.names import first_label, is_ip, normalise
from approver.model.request import HEAD_START_SECONDS, Request, State
from approver.model.text import listing, printable, show
from approver.model.times import format_age, format_duration, format_time
from approver.policy.hosts.assembly import Hosts
from approver.policy.hosts.merging import explain_merges
from approver.policy.rules.checks import SCREENING, STEPS
from approver.sources.machines import entry as machines
from approver.telling.forecast import is_given_up
from approver.telling.review.conditions import Condition, Diagnosis
from approver.telling.review.settled import TOO_LATE, review_in_hindsight, signing_fault


def main(name: str, output: str, verbose: bool, **shared: Any) -> int:
    survey = Inputs(**shared).survey()
    judgements = look_up(survey, name)
    node = node_named(survey, name)
    diagnosis = survey.diagnoses(only=node)[0] if node else None
    if output == "text":
        details = [render(survey, one, verbose=verbose) for one in judgements if verbose or not diagnosis]
        emit(f"\n\n{'-' * 40}\n\n".join([render_diagnosis(diagnosis), *details] if diagnosis else details))
    else:
        data = report.as_report(report.rows_of(judgements))
        for item, judgement in zip(data["items"], judgements, strict=True):
            item["checks"] = {reason.value: outcome for reason, outcome in checks(judgement).items()}
            item["nearMisses"] = near_misses(survey, judgement)
            item["joinedBy"] = merges(survey, judgement)
        emit_data(data | ({"diagnosis": as_item(diagnosis)} if diagnosis else {}), output)
    if diagnosis:
        return int(diagnosis.condition is not Condition.FINE)
    request = judgements[0].request
    is_moot = request.state is State.APPROVED or is_given_up(survey.inquiry(), request)
    return int(bool(what_went_wrong(survey, request)) or not (is_moot or Row(*judgements[0]).is_fine))


def what_went_wrong(survey: Survey, request: Request) -> tuple[str, ...]:
    """For a settled request, return what happened and what to do, unless all is well."""
    if request.state is State.DENIED:
        return (f"It was denied ({printable(request.settled_message)})",)
    if request.state is State.PENDING:
        return ()
    found = review_in_hindsight(request, survey.trial())
    return (found.decision.message, TOO_LATE) if found.is_flagged else signing_fault(request, survey.now) or ()


def node_named(survey: Survey, name: str) -> str | None:
    """Return the node that is meant, or None if a CSR is."""
    prefix, _, bare = name.rpartition("/")
    return None if bare in survey.requests and not prefix.startswith("no") else normalise(bare)


def as_item(diagnosis: Diagnosis) -> dict[str, str]:
    node, condition, summary, cause, next_step, *_ = diagnosis
    return {"node": node, "condition": condition.value, "summary": summary, "cause": cause, "next": next_step}


def render_diagnosis(diagnosis: Diagnosis) -> str:
    lines = [click.style(printable(f"{show(diagnosis.node)} {diagnosis.summary}."), bold=True)]
    lines += [wrap(f"{diagnosis.cause}.", "Cause: ")] * bool(diagnosis.cause)
    # It is not wrapped, so that a command in it can be copied.
    return "\n".join([*lines, f"Next:  {printable(diagnosis.next_step or 'Nothing to do.', limit=30_000)}"])


def look_up(survey: Survey, name: str) -> list[Judgement]:
    """Judge the CSR of this name; or else a node's newest open request of each kind, and its next one."""
    bare = name.rpartition("/")[2]
    if (node := node_named(survey, name)) is None:
        wanted, nodes = [survey.requests[bare]], []
    else:
        own = sorted((r for r in survey.requests.values() if r.node == node), key=lambda r: (r.created, r.revision))
        newest = {request.signer: request for request in own}.values()
        nodes = [found] if (found := survey.index.node(node)) else []
        wanted = [request for request in newest if request.state is not State.APPROVED or not nodes]
    inquiry, posing = survey.inquiry(), any(request.poses_as == node for request in survey.requests.values())
    if not (wanted or nodes or posing or inquiry.revocation(node or "") or Hosts(inquiry).of_node(node or "")):
        known = [*survey.requests, *(item.name for item in survey.index.nodes())]
        nearest = "".join(f" Did you mean {show(match)}?" for match in get_close_matches(bare, known, n=1))
        raise InputError(f"There is no CSR or Node named {show(bare)}, and no CSR for such a node.{nearest}")
    names = {request.name for request in wanted}
    # Judge them with all other pending requests, since one of those may claim the same host.
    rivals = [request for request in survey.in_state(State.PENDING) if request.name not in names]
    judged = [
        judgement for judgement in survey.judge_beside_the_daemon(wanted + rivals) if judgement.request.name in names
    ]
    return judged + survey.next_requests(nodes)


def near_misses(survey: Survey, judgement: Judgement) -> list[str]:
    request, decision = judgement
    vouched = {evidence.value for evidence in decision.evidence}
    asked = dict.fromkeys(filter(None, (request.node, *(request.content.sans if request.content else ()))))
    in_scope = {(record.family, record.key) for record in survey.index.records_in_role(Role.MACHINE)}
    outside = [record for record in _every_machine(survey.origin) if (record.family, record.key) not in in_scope]
    misses = []
    for value in (value for value in asked if value not in vouched):
        stem = value if is_ip(value) else first_label(value)
        similar = [item for item in survey.index.items(keys.address(stem)) if isinstance(item, Record)]
        misses += sorted(_resemblance(value, record) for record in similar)
        misses += [
            f"{show(value)} matches {record.label} ({record.family}), which is outside the `machines` setting"
            for record in outside
            if value == record.link or stem in (*record.ips, *map(first_label, record.names))
        ]
    return misses[:20]


@cache
def _every_machine(origin: Origin) -> list[Record]:
    """In a fleet, other clusters' Machines are no near misses."""
    found = []
    for feed in () if origin.settings.workload_cluster else machines.UNSCOPED:
        with suppress(SourceError):  # They only add near misses.
            found += machines.records(feed, origin.items(feed.resource))
    return found


def merges(survey: Survey, judgement: Judgement) -> list[str]:
    """Say why the records of the node's host are taken for one computer."""
    inquiry = survey.inquiry()
    found = Hosts(inquiry).candidates(judgement.request.node or "") if judgement.decision.hosts else []
    return [why for host in found for why in explain_merges(inquiry, host.records)]


def _resemblance(value: str, record: Record) -> str:
    if value in (*record.ips, *record.names, *record.aliases):
        return f"{show(value)} is listed by {record.label}" + (f", of Node {show(record.link)}" if record.link else "")
    return f"{show(value)} is like {listing(record.names)} of {record.label}, but for the domain"


def checks(judgement: Judgement) -> dict[Reason, str]:
    """Give each check for this kind of request as ok, failed or not run."""
    decision = judgement.decision
    if decision.kind is None or decision.verdict is Verdict.IGNORE:
        return {}
    failed = {finding.reason for finding in decision.findings}
    # If a source was unavailable, a check that found nothing has not passed.
    ran = set(decision.checked) - set(WAIT_REASONS if Reason.SOURCE_UNAVAILABLE in failed else ())
    reasons = sorted({check.reason for check in (*SCREENING, *STEPS[decision.kind].objections)}, key=RANK.__getitem__)
    return {reason: "failed" if reason in failed else "ok" if reason in ran else "not run" for reason in reasons}


def render(survey: Survey, judgement: Judgement, *, verbose: bool) -> str:
    request, decision = judgement
    verdict = click.style(f"{decision.verdict} ({decision.reason})", fg=COLOURS[decision.verdict], bold=True)
    aside = "" if request.state is State.PENDING else ", if it were pending now"
    sections = {
        "Request": [wrap(value, f"  {key + ':':<12}") for key, value in _fields(request, decision, survey.now)],
        "What happened": [wrap(part, "  ") for part in what_went_wrong(survey, request)],
        "One computer": [wrap(why, "  - ") for why in merges(survey, judgement)],
        "Names and addresses": list(_vouching(request, decision)),
        "Checks": list(_check_lines(judgement, verbose=verbose)),
        "Near misses": [wrap(miss, "  - ") for miss in near_misses(survey, judgement)],
        f"Verdict: {verdict}{aside}": [wrap(decision.message, "  ")],
        "What to do": list(_what_to_do(survey, decision)),
    }
    return "\n\n".join("\n".join([title, *lines]) for title, lines in sections.items() if lines)


def _what_to_do(survey: Survey, decision: Decision) -> Iterator[str]:
    fix = decision.fix
    hints = (fix.first_choice if fix else "", *(decision.without_fix(finding.hint) for finding in decision.findings))
    yield from (wrap(hint, "  - ") for hint in dict.fromkeys(hints) if hint)
    if fix is None:
        return
    yield wrap(f"{fix.condition}:", "  - ")
    if can_admit := bool(survey.settings.hosts_config_map and fix.command):
        yield f"\n    Run:\n\n{printable(fix.command, limit=30_000)}"
    if fix.settings:
        replacing = ", in place of any entry of that name" if "hosts" in fix.settings else ""
        yield f"\n    {'Or add' if can_admit else 'Add'} this to the settings{replacing}:\n"
        yield from map(printable, as_yaml(fix.settings).splitlines())


def _fields(request: Request, decision: Decision, now: float) -> Iterator[tuple[str, str]]:
    if request.hypothetical:
        yield "Name", f"the next serving request of Node {request.name}"
    else:
        yield "Name", request.name
        yield "Created", f"{format_time(request.created)} ({format_age(now - request.created)} ago)"
        how = f" ({show(request.settled_reason)})" if request.settled_reason else ""
        signing = ", and failed at the signer" if request.signer_failed else ", and signed" if request.signed else ""
        yield "State", f"{request.state}{how}{signing}"
    yield "Kind", decision.kind or "unknown"
    yield "Signer", request.signer
    yield "Requester", f"{show(request.username)}, in {listing(map(show, request.groups))}"
    yield "Usages", listing(request.usages)
    if request.lifetime is not None:
        yield "Lifetime", format_duration(request.lifetime)
    if request.content:
        yield "Subject", listing(f"{key}={show(value)}" for key, value in request.content.subject)
        yield "Key", f"{request.content.key_type}, {request.content.key_bits} bits"
    if answer := decision.head_start:
        yield "Head start", _head_start(answer)
    if decision.hosts:
        yield "Host", "; ".join(decision.hosts)


def _head_start(answer: HeadStart) -> str:
    if answer.state is JoinState.HELD:
        return f"held for {answer.hold}, so kube-controller-manager may not approve it"
    if answer.state is JoinState.CLEARED:
        return "cleared: nothing speaks against it, so kube-controller-manager may approve it"
    if answer.hold:
        return f"unknown: its hold for {answer.hold} stays, as that cannot be checked now"
    return (
        f"unknown: a check cannot run, so kube-controller-manager may approve it once it is {HEAD_START_SECONDS}s old"
    )


def _vouching(request: Request, decision: Decision) -> Iterator[str]:
    if request.content is None or decision.verdict is Verdict.IGNORE:
        return
    values = [show(value) for value in request.content.sans + request.content.other_sans or (request.node or "",)]
    width = min(max(map(len, values)), 50)
    for value in values:
        sources = [evidence.source for evidence in decision.evidence if show(evidence.value) == value]
        yield wrap(
            listing(sources) if sources else "nothing vouches for it", f"  {value:<{width}}  ", " " * (width + 4)
        )


def _check_lines(judgement: Judgement, *, verbose: bool) -> Iterator[str]:
    for reason, outcome in checks(judgement).items():
        if outcome != "failed" and not verbose:
            continue
        yield f"  {click.style(f'{outcome:<8}', fg='red' if outcome == 'failed' else None)} {reason}"
        yield from (wrap(f.message, " " * 13) for f in judgement.decision.findings if f.reason is reason)
