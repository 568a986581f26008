"""Could the daemon do its job with these settings and rights?"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from approver.commands import hosts
from approver.commands.doctor.api_server import check_api_server
from approver.commands.doctor.check import Check, Status
from approver.commands.doctor.lifetimes import check_lifetimes
from approver.commands.doctor.nodes import check_groups, check_nodes, check_way_in
from approver.commands.doctor.revoked import check_revoked
from approver.commands.doctor.rights import check_right
from approver.commands.reading import bypasses
from approver.commands.reading.reader import add_requests
from approver.commands.reading.session import Session
from approver.commands.reading.survey import Survey
from approver.engine import catalog
from approver.errors import ApproverError, SourceError
from approver.kube.access import Rule, rule_for
from approver.kube.client import Client
from approver.kube.guard import TOO_OLD, has_admission_policies
from approver.kube.listing import locate
from approver.model import keys
from approver.model.inventory import HOST_ROLES, Family, Role
from approver.model.request import ANY_CLIENT_SIGNER, CLIENT_SIGNER, SERVING_SIGNER
from approver.model.text import listing, shell_word, show
from approver.policy.review.history import signing_overdue_at
from approver.settings import loading
from approver.sources.interface import Feed


@dataclass
class Doctor:
    """`daemon` has the rights to check. `caller` may have more, and reads the RBAC objects."""

    survey: Survey
    session: Session
    daemon: Client
    caller: Client
    knows_rights: bool = True
    """False if the caller could not act as the daemon, whose rights are then left unchecked."""

    def examine(self, rules: Iterable[Rule]) -> Iterator[Check]:
        survey = self.survey
        yield from (Check(Status.WARN, warning) for warning in loading.warnings(survey.settings) + survey.warnings)
        for rule in rules if self.knows_rights else ():
            yield check_right(self.session, self.daemon, rule)
        feeds = catalog.feeds(survey.settings)
        for feed in feeds:
            yield from self._feed(feed)
        yield from _sources(
            survey, optional={*(feed.source.name for feed in feeds if feed.optional), *survey.origin.withheld}
        )
        yield from _scopes(survey)
        yield _evidence(survey)
        yield from (Check(Status.WARN, note) for note in hosts.upkeep(survey))
        yield from (Check(Status.OK, note) for note in hosts.awaited(survey))
        yield from check_groups(survey)
        yield from check_api_server(survey, self.session, self.caller)
        try:
            self.session.run(add_requests(survey))
        except ApproverError as error:
            yield Check(Status.FAIL, str(error))
        else:
            yield _signing(survey)
            yield from check_nodes(survey)
            yield from check_lifetimes(survey, self.session, self.caller)
        yield from check_revoked(survey, self.session, self.caller)
        yield from _bypasses(survey, self.session, self.caller)

    def _feed(self, feed: Feed) -> Iterator[Check]:
        resource, role = feed.resource, feed.source.role
        try:
            client = self.session.client_for(feed, self.daemon)
            located = self.session.run(locate(client, resource))
            if located is None:
                by_default = role is Role.MACHINE and "machines" not in self.survey.settings.model_fields_set
                message = f"The CRD {resource.plural}.{resource.group} is not installed; it is picked up if it comes"
                yield Check(Status.WARN if role in HOST_ROLES and not by_default else Status.OK, message)
                return
            if resource.custom and feed.source.family is not Family.REVOKED:
                yield Check(Status.OK, f"The CRD {resource.plural}.{resource.group} is served as {located.version}")
            if self.knows_rights:
                severity = Status.WARN if feed.optional else Status.FAIL
                yield check_right(self.session, client, rule_for(resource, "list", "watch"), severity)
        except ApproverError as error:
            yield Check(Status.FAIL, f"Cannot check access to {feed.source.scope}: {error}")


def _sources(survey: Survey, optional: set[str]) -> Iterator[Check]:
    index = survey.index
    for name, source in index.all_sources.items():
        health = index.health(name)
        if health.error:
            yield Check(Status.WARN if name in optional else Status.FAIL, f"Cannot read {source.scope}: {health.error}")
        elif len(clusters := index.clusters(name)) > 1:
            yield Check(Status.FAIL, f"{source.scope} are of {listing(clusters)}; set clusterName and namespace")
        elif source.role in HOST_ROLES or source.family is Family.NODES:
            count = len(index.table(name))
            yield Check(Status.WARN if source.polled and not count else Status.OK, f"{source.scope}: {count}")
    yield from (Check(Status.WARN, f"{listing(names)}: {why}") for why, names in survey.object_warnings.items())


def _scopes(survey: Survey) -> Iterator[Check]:
    index = survey.index
    machines = [machine for machine in index.records_in_role(Role.MACHINE) if machine.link]
    for cloud in dict.fromkeys(source.family for source in index.in_role(Role.INSTANCE)):
        sources = index.sources(cloud)
        linked = [machine for machine in machines if machine.instance and machine.instance.cloud == cloud]
        if not (linked and all(index.health(source.name).up for source in sources)):
            continue
        shown = {identity for record in index.records(cloud) for identity in record.identities}
        missing = [machine.label for machine in linked if machine.instance not in shown]
        scope = listing(source.scope for source in sources)
        if len(missing) == len(linked):
            yield Check(Status.FAIL, f"None of the linked Machines' instances is among {scope}. Correct that scope")
        elif missing:
            yield Check(Status.WARN, f"The instances of {listing(missing)} are not among {scope}")
        else:
            yield Check(Status.OK, f"The instances of all {len(linked)} linked Machines are among {scope}")


def _evidence(survey: Survey) -> Check:
    if survey.settings.node_groups and not survey.settings.policy.require_machine:
        return Check(Status.OK, "There are node groups to match requests against")
    if survey.inquiry().verifies_by_handshake() and not survey.settings.policy.require_machine:
        return Check(Status.OK, "Serving requests are proved by a handshake with each kubelet")
    if survey.origin.withheld and not survey.index.has_hosts():
        return Check(Status.WARN, "Only the daemon can tell whether there are hosts to match requests against")
    if survey.index.has_hosts():
        return Check(Status.OK, "The sources list hosts to match requests against")
    if not survey.settings.policy.require_machine and (survey.settings.dns or survey.index.items(keys.KUBELET_CA)):
        return Check(
            Status.WARN,
            "No source lists any host. Serving requests rest on DNS or on current certificates, and no node can join",
        )
    return Check(
        Status.FAIL,
        "No source lists any host, so no serving request can be approved, and a node can join only with a token of "
        "its own. Let `csr-approver init` propose settings, or vouch for the Nodes yourself:",
        "csr-approver admit --all" if survey.settings.hosts_config_map else "csr-approver forecast -o hosts",
    )


def _signing(survey: Survey) -> Check:
    """Warn of every approved request that has no certificate, as the alert counts all of them."""
    ours = (request for request in survey.requests.values() if request.signer in (CLIENT_SIGNER, SERVING_SIGNER))
    unsigned = [show(r.name) for r in ours if (overdue := signing_overdue_at(r)) is not None and overdue < survey.now]
    if unsigned:
        advice = "Check kube-controller-manager and its --cluster-signing-* flags"
        return Check(Status.WARN, f"Approved but never signed: {listing(unsigned)}. {advice}")
    return Check(Status.OK, "No approved request is waiting for the signer")


def _bypasses(survey: Survey, session: Session, client: Client) -> Iterator[Check]:
    try:
        ways = bypasses.find(session, client, survey.settings)
        others = bypasses.approvers_for(ANY_CLIENT_SIGNER, lambda resource: session.items(resource, client))
    except SourceError as error:
        yield Check(Status.WARN, f"Could not look for ways to approve without csr-approver: {error}")
        return
    yield Check(
        Status.OK,
        f"These may approve for the signer {ANY_CLIENT_SIGNER}, which can issue a node's identity past any guard: "
        + listing(map(show, others), limit=20),
    )
    if ways.guard == "Deny":
        yield Check(
            Status.OK, "Guarded: only csr-approver and those that the guard allows can approve kubelet requests"
        )
        yield from check_way_in(survey, ways)
    elif not ways.bindings:
        yield Check(Status.OK, "No binding lets kube-controller-manager approve bootstrap requests")
    elif ways.has_head_start and survey.settings.policy.deny and not survey.settings.node_client_cert.disabled:
        yield Check(Status.OK, "The head start is on, so csr-approver answers each join first", is_headline=True)
    else:
        guard = _why_no_head_start(survey, session, client, ways)
        yield Check(
            Status.WARN,
            f"Open: {ways.sentence}. {guard}. Removing the binding works too, until the next `kubeadm upgrade`:",
            f"kubectl delete clusterrolebinding {' '.join(map(shell_word, ways.bindings))}",
        )


def _why_no_head_start(survey: Survey, session: Session, client: Client, ways: bypasses.Bypasses) -> str:
    if not session.run(has_admission_policies(client)):
        return f"This cluster is {TOO_OLD}"
    if ways.has_head_start:
        return "The head start does not help, as policy.deny is false or nodeClientCert.disabled is set"
    if survey.settings.workload_cluster:
        return "There is no head start. Set fleet.guard to HeadStart or Deny in the chart"
    return "There is no head start, as in a dry run. Install the chart with headStart: true and dryRun: false"
