"""Could the daemon do its job with these settings and rights?"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import NamedTuple

from approver.audit import live, permissions
from approver.audit.session import Session
from approver.audit.survey import Survey
from approver.engine import catalog
from approver.errors import ApproverError, SourceError
from approver.kube.access import Rule, refused_verbs, rule_for
from approver.kube.client import Client
from approver.kube.listing import locate
from approver.model import keys
from approver.model.inventory import HOST_ROLES, Family, Role
from approver.model.request import CLIENT_SIGNER, SERVING_SIGNER, SIGNING_SECONDS, State
from approver.model.text import listing, shell_word, show
from approver.settings import loading
from approver.sources.interface import Feed


class Status(StrEnum):
    OK = "ok"
    WARN = "warn"
    FAIL = "FAIL"


class Check(NamedTuple):
    status: Status
    message: str
    remedy: str = ""
    """A rule or command, printed on one line so that it can be copied."""


@dataclass
class Doctor:
    """`daemon` has the rights to check. `caller` may have more, and reads the RBAC objects."""

    survey: Survey
    session: Session
    daemon: Client
    caller: Client

    def examine(self, rules: Iterable[Rule]) -> Iterator[Check]:
        survey = self.survey
        yield from (Check(Status.WARN, warning) for warning in loading.warnings(survey.settings))
        for rule in rules:
            yield self._permission(self.daemon, rule, Status.FAIL)
        feeds = catalog.feeds(survey.settings)
        for feed in feeds:
            yield from self._feed(feed)
        yield from _sources(survey, optional={feed.source.name for feed in feeds if feed.optional})
        yield from _scopes(survey)
        yield _evidence(survey)
        yield _signing(survey, self.session, self.daemon)
        yield from _bypasses(survey, self.session, self.caller)

    def _permission(self, client: Client, rule: Rule, severity: Status) -> Check:
        what = " ".join(filter(None, (rule.resource, rule.name, rule.namespace and f"in {rule.namespace}")))
        refused = self.session.run(refused_verbs(client, rule))
        # The server also takes a grant for all of a signer's domain, which a review does not look for.
        if refused and rule.resource == "signers":
            refused = self.session.run(refused_verbs(client, replace(rule, name="kubernetes.io/*")))
        if refused:
            missing = replace(rule, verbs=refused)
            return Check(severity, f"May not {', '.join(refused)} {what}. Add this rule:", str(missing))
        return Check(Status.OK, f"May {', '.join(rule.verbs)} {what}")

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
            if resource.custom:
                yield Check(Status.OK, f"The CRD {resource.plural}.{resource.group} is served as {located.version}")
            yield self._permission(
                client, rule_for(resource, "list", "watch"), Status.WARN if feed.optional else Status.FAIL
            )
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
        yield from (Check(Status.WARN, doubt) for doubt in filter(None, (health.warning, *survey.doubts(name))))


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
    if survey.index.has_hosts():
        return Check(Status.OK, "There are hosts to match requests against")
    if not survey.settings.policy.require_machine and (survey.settings.dns or survey.index.items(keys.KUBELET_CA)):
        return Check(
            Status.WARN, "There are no hosts: a weaker proof can approve serving requests, but no node can join"
        )
    return Check(
        Status.FAIL,
        "There is no host and no proof, so no bootstrap or serving request can be approved. Configure a source "
        "of hosts, or `dns`. To draft a host list:",
        "csr-approver forecast -o hosts",
    )


def _signing(survey: Survey, session: Session, client: Client) -> Check:
    try:
        live.add_requests(survey, session, client, lambda _: None)
    except ApproverError as error:
        return Check(Status.FAIL, str(error))
    unsigned = [
        show(request.name)
        for request in survey.in_state(State.APPROVED)
        if request.signer in (CLIENT_SIGNER, SERVING_SIGNER)
        and (request.signer_failed or (not request.signed and request.settled_at < survey.now - SIGNING_SECONDS))
    ]
    if unsigned:
        advice = "Check kube-controller-manager and its --cluster-signing-* flags"
        return Check(Status.WARN, f"Approved but never signed: {listing(unsigned)}. {advice}")
    return Check(Status.OK, "No approved request is waiting for the signer")


def _bypasses(survey: Survey, session: Session, client: Client) -> Iterator[Check]:
    try:
        bindings = permissions.bypasses(session, client, survey.settings)
    except SourceError as error:
        yield Check(Status.WARN, f"Could not look for bindings that bypass us: {error}")
        return
    for name in bindings:
        yield Check(
            Status.WARN,
            f"The ClusterRoleBinding {show(name)} lets kube-controller-manager approve bootstrap requests for any "
            "name, around us. Once new nodes match a host, remove it:",
            f"kubectl delete clusterrolebinding {shell_word(name)}",
        )
    if not bindings:
        yield Check(Status.OK, "No binding lets kube-controller-manager approve bootstrap requests")
