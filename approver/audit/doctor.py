"""Could the daemon do its job with these settings and rights?"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from enum import StrEnum
from typing import NamedTuple

from approver.audit import live, permissions
from approver.audit.survey import Survey
from approver.engine import catalog
from approver.errors import ApproverError, SourceError
from approver.kube.access import Rule, refused_verbs, rule_for
from approver.kube.connection import Connection
from approver.kube.resources import locate
from approver.model import keys
from approver.model.inventory import CLOUDS, MACHINE_APIS, Family
from approver.model.request import CLIENT_SIGNER, SERVING_SIGNER, SIGNING_SECONDS, State
from approver.model.text import listing, shell_word, show
from approver.settings import loading
from approver.sources.feed import Feed

_HOST_FAMILIES = (*MACHINE_APIS, *CLOUDS, Family.STATIC)


class Status(StrEnum):
    OK = "ok"
    WARN = "warn"
    FAIL = "FAIL"


class Check(NamedTuple):
    status: Status
    message: str
    remedy: str = ""
    """A rule or command, printed on one line so that it can be copied."""


def examine(survey: Survey, rules: Iterable[Rule], daemon: Connection, caller: Connection) -> Iterator[Check]:
    """`daemon` has the rights to check. `caller` may have more, and reads the RBAC objects."""
    yield from (Check(Status.WARN, warning) for warning in loading.warnings(survey.settings))
    for rule in rules:
        yield _permission(daemon, rule, Status.FAIL)
    for feed in catalog.feeds(survey.settings):
        yield from _feed(survey, feed, daemon)
    yield from _sources(survey)
    yield from _scopes(survey)
    yield _evidence(survey)
    yield _signing(survey, daemon)
    yield from _bypasses(survey, caller)


def _permission(connection: Connection, rule: Rule, severity: Status) -> Check:
    what = " ".join(filter(None, (rule.resource, rule.name, rule.namespace and f"in {rule.namespace}")))
    refused = refused_verbs(connection, rule)
    # The server also takes a grant for all of a signer's domain, which a review does not look for.
    if refused and rule.resource == "signers":
        refused = refused_verbs(connection, replace(rule, name="kubernetes.io/*"))
    if refused:
        return Check(
            severity, f"May not {', '.join(refused)} {what}. Add this rule:", str(replace(rule, verbs=refused))
        )
    return Check(Status.OK, f"May {', '.join(rule.verbs)} {what}")


def _severity(survey: Survey, family: Family) -> Status:
    """Say how bad it is to be without a source. The default kubelet CA is only on OpenShift."""
    return Status.WARN if family is Family.KUBELET_CA and not survey.settings.kubelet_ca.file else Status.FAIL


def _feed(survey: Survey, feed: Feed, workload: Connection) -> Iterator[Check]:
    resource, family = feed.resource, feed.source.family
    try:
        connection = catalog.connection_for(feed, workload)
        located = locate(connection, resource)
        if located is None:
            chosen = family in MACHINE_APIS and "machines" in survey.settings.model_fields_set
            message = f"The CRD {resource.plural}.{resource.group} is not installed; it is picked up if it comes"
            yield Check(Status.WARN if chosen else Status.OK, message)
            return
        if resource.custom:
            yield Check(Status.OK, f"The CRD {resource.plural}.{resource.group} is served as {located.version}")
        yield _permission(connection, rule_for(resource, "list", "watch"), _severity(survey, family))
    except ApproverError as error:
        yield Check(Status.FAIL, f"Cannot check access to {feed.source.scope}: {error}")


def _sources(survey: Survey) -> Iterator[Check]:
    index = survey.index
    for name, source in index.all_sources.items():
        if error := index.health(name).error:
            yield Check(_severity(survey, source.family), f"Cannot read {source.scope}: {error}")
        elif len(clusters := index.clusters(name)) > 1:
            yield Check(Status.FAIL, f"{source.scope} are of {listing(clusters)}; set clusterName and namespace")
        elif source.family in (*_HOST_FAMILIES, Family.NODES):
            count = len(index.table(name))
            yield Check(Status.WARN if source.family in CLOUDS and not count else Status.OK, f"{source.scope}: {count}")


def _scopes(survey: Survey) -> Iterator[Check]:
    index = survey.index
    for cloud in CLOUDS:
        sources = index.sources(cloud)
        linked = [m for m in index.records(*MACHINE_APIS) if m.link and m.instance and m.instance.cloud is cloud]
        if not (sources and linked and all(index.health(source.name).up for source in sources)):
            continue
        shown = {record.instance for record in index.records(cloud)}
        missing = [machine.label for machine in linked if machine.instance not in shown]
        scope = listing(source.scope for source in sources)
        if len(missing) == len(linked):
            yield Check(Status.FAIL, f"None of the linked Machines' instances is among {scope}. Correct that scope")
        elif missing:
            yield Check(Status.WARN, f"The instances of {listing(missing)} are not among {scope}")
        else:
            yield Check(Status.OK, f"The instances of all {len(linked)} linked Machines are among {scope}")


def _evidence(survey: Survey) -> Check:
    if survey.index.records(*_HOST_FAMILIES):
        return Check(Status.OK, "There are hosts to match requests against")
    if not survey.settings.policy.require_machine and (survey.settings.dns or survey.index.items(keys.KUBELET_CA)):
        return Check(
            Status.WARN, "There are no hosts: a weaker proof can approve serving requests, but no node can join"
        )
    return Check(
        Status.FAIL,
        "There is no host and no proof, so no bootstrap or serving request can be approved. Set `machines`, `aws`, "
        "`vsphere`, `hosts` or `dns`. To draft a host list:",
        "csr-approver forecast -o hosts",
    )


def _signing(survey: Survey, connection: Connection) -> Check:
    try:
        live.add_requests(survey, connection, lambda _: None)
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


def _bypasses(survey: Survey, connection: Connection) -> Iterator[Check]:
    try:
        bindings = permissions.bypasses(connection, survey.settings)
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
