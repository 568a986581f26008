"""An address that is someone else's is not given out, whichever proof would approve it."""

from collections.abc import Iterator

from approver.model.text import listing, show
from approver.policy.hosts.owners import Claim, Owners, Strength, listed_by
from approver.policy.rules import hints
from approver.policy.rules.case import Case, Objection
from approver.policy.rules.joining import Join
from approver.policy.rules.serving import Serving


def _conflict(case: Case, value: str, owner: str) -> str:
    return f"{show(value)} should belong to {case.name} alone, but belongs to {owner}"


def _vetoes(
    case: Case, owners: Owners, value: str, strength: Strength, *, shows_its_certificate: bool = False
) -> Iterator[Objection]:
    for owner in owners.of(value, strength):
        case.vetoed.add(value)
        hint = hints.conflict(case.hosts, owner, case.name, value, is_floating=strength is Strength.FLOATING)
        if shows_its_certificate and owner.claim is Claim.LISTED_BY_NODE:
            hint = hints.listed_by_a_neighbour(owner.nodes[0], case.name, value)
        yield _conflict(case, value, owner.label), hint


def address_conflicts(case: Serving) -> Iterator[Objection]:
    for san in case.content.sans:
        is_there = case.shows_its_certificate_at(san)
        yield from _vetoes(case, case.owners, san, case.strength_of(san), shows_its_certificate=is_there)
        if others := case.namesakes(san):
            hint = "Give each computer a first label of its own, or delete the one that is left over."
            yield _conflict(case, san, listing(others)), hint
    if not case.grounds:
        yield from (conflict for proof in case.proofs for conflict in proof.conflicts)


def name_conflicts(case: Case) -> Iterator[Objection]:
    """A node that is named by an IP would get that IP, so it must be free."""
    return _vetoes(case, Owners(case.hosts, case.name), case.name, Strength.WEAK)


def name_is_anothers_ip(case: Join) -> Iterator[Objection]:
    """Any kubelet can list an IP, so that never stops a join that we approve on its host's firm word."""
    owners = Owners(case.hosts, case.name, case.candidates)
    if (case.findings or owners.strength_of(case.name) is Strength.WEAK) and (nodes := owners.alive_at_its_ip()):
        owner = listed_by(nodes)
        hint = hints.conflict(case.hosts, owner, case.name, case.name, is_floating=False)
        yield _conflict(case, case.name, owner.label), hint
