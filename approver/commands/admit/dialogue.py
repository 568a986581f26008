"""Show, write and remove admitted hosts, for `admit` and `token --address`."""

from collections.abc import Iterator
from contextlib import contextmanager

from approver.commands.admit import config_map, planning
from approver.commands.admit.planning import Proposal
from approver.commands.output import report
from approver.commands.output.terminal import emit, note
from approver.commands.reading.inputs import Inputs
from approver.commands.reading.survey import Survey
from approver.errors import ApproverError, InputError, SourceError
from approver.kube import tokens
from approver.kube.access import who_am_i
from approver.kube.resources import Resource
from approver.model.inventory import Family, Role
from approver.model.names import normalise
from approver.model.text import listing, printable, show
from approver.model.times import format_time
from approver.sources import admitted
from approver.sources.admitted import StoredEntry
from approver.sources.static import StaticHost

_STILL_WORKS = "A certificate that it has goes on working and renewing. To end that, use `csr-approver revoke`."


def config_map_of(survey: Survey) -> Resource:
    if (where := survey.settings.admitted_in) is None:
        raise InputError("The settings name no hostsConfigMap. Install the chart, or give the daemon's with --config.")
    return where


def require_sources(survey: Survey) -> None:
    for name, source in survey.index.all_sources.items():
        needed_facts = (Family.NODES, Family.SERVICE, Family.API_SERVER, Family.REVOKED)
        matters = source.role is not Role.FACT or source.family in needed_facts
        if matters and survey.index.health(name).error:
            raise ApproverError(
                f"Cannot read {source.scope}, so a node might get another's address. Nothing was written."
            )


def describe(proposal: Proposal, now: float) -> str:
    lines = [f"  asks for {', '.join(map(show, proposal.asks)) or 'its name alone'} ({proposal.origin})"]
    if proposal.plan and proposal.plan.joins:
        lines.append(f"  is {proposal.plan.joins}")
    if proposal.obstacle:
        lines.append(f"  cannot join yet: {proposal.obstacle}")
    elif proposal.plan and proposal.join_until and proposal.join_until > now:
        lines.append(f"  may join until {format_time(proposal.join_until)}")
    if proposal.refusal:
        lines.append(f"  REFUSED: {proposal.refusal}")
    # Every address is shown: this is what the operator confirms.
    return "\n".join(printable(line, limit=len(line) * 10) for line in (show(proposal.node), *lines))


def entries_as_yaml(planned: list[Proposal]) -> str:
    return report.as_yaml([proposal.plan.entry.as_setting() for proposal in planned if proposal.plan])


@contextmanager
def _writing(where: Resource) -> Iterator[None]:
    try:
        yield
    except SourceError as error:
        raise ApproverError(f"Cannot write the ConfigMap {where.namespace}/{where.name}: {error}.") from error


def write(inputs: Inputs, survey: Survey, planned: list[Proposal], reason: str | None) -> str:
    """Return a sentence on what was written. With no `reason`, an entry keeps the one that it has."""
    where, entries = (
        config_map_of(survey),
        {proposal.node: proposal.plan.entry.as_setting() for proposal in planned if proposal.plan},
    )

    def edit(stored: list[StoredEntry]) -> list[StoredEntry]:
        planning.check_again(survey, stored, planned)
        reasons = {normalise(host.name): host.reason for host in stored if isinstance(host, StaticHost)}
        new = [
            StaticHost.model_validate(entry | record | {"reason": reasons.get(name) if reason is None else reason})
            for name, entry in entries.items()
        ]
        return sorted([old for old in stored if normalise(old.name) not in entries] + new, key=lambda host: host.name)

    with _writing(where):
        record = {"admittedBy": inputs.session.run(who_am_i(inputs.client)), "admittedAt": survey.now}
        inputs.session.run(config_map.edit_hosts(inputs.client, where, edit))
    return f"Admitted {len(planned)}, in the ConfigMap {where.namespace}/{where.name}."


def remove(inputs: Inputs, where: Resource, names: list[str], *, dry_run: bool) -> None:
    """Take out the nodes' entries and their own tokens, with either of which they could join again."""
    try:
        own_tokens = inputs.session.run(tokens.bound_to(inputs.client, names))
    except SourceError as error:
        own_tokens = {}
        note(f"Warning: You may not look for their tokens, so one from `csr-approver token` could still work: {error}.")

    def edit(stored: list[StoredEntry]) -> list[StoredEntry]:
        if unknown := set(names) - {normalise(host.name) for host in stored} - set(own_tokens.values()):
            raise InputError(f"There is no admitted host {listing(map(show, sorted(unknown)))}. Nothing was removed.")
        return [host for host in stored if normalise(host.name) not in names]

    with _writing(where):
        if dry_run:
            edit(
                [host for found in inputs.session.items(where, inputs.client) for host in admitted.read_entries(found)]
            )
        else:
            inputs.session.run(config_map.edit_hosts(inputs.client, where, edit))
    emit(f"{'Would remove' if dry_run else 'Removed'} {listing(map(show, names))}. {_STILL_WORKS}")
    for secret, node in own_tokens.items():
        what = f"the token {show(secret)} of {node}"
        try:
            if not dry_run:
                inputs.session.run(inputs.client.delete(tokens.TOKEN_SECRETS.path(secret)))
            emit(f"{'Would delete' if dry_run else 'Deleted'} {what}.")
        except SourceError as error:
            note(f"Warning: You may not delete {what}, so it can still join: {error}.")
