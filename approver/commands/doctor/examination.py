"""Could the daemon do its job with these settings and rights?"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, starmap

from approver.commands import hosts
from approver.commands.doctor import api_server, joining, nodes
from approver.commands.doctor.check import Check, Status
from approver.commands.doctor.cluster import Cluster
from approver.commands.doctor.head_start import check_head_start
from approver.commands.doctor.kubelets import check_kubelets
from approver.commands.doctor.lifetimes import check_authority, check_lifetimes
from approver.commands.doctor.revoked import check_revoked
from approver.commands.doctor.rights import check_right
from approver.commands.reading.survey import Survey
from approver.engine import catalog
from approver.kube.access import rule_for
from approver.kube.listing import locate
from approver.kube.rights import needed_for
from approver.model import keys
from approver.model.inventory import HOST_ROLES, Family, Role
from approver.model.text import listing
from approver.settings import loading


def examine(cluster: Cluster, *, dry_run: bool, kubelets: bool, has_leader: bool) -> Iterator[Check]:
    checks: dict[str, Callable[[Cluster], Iterator[Check]]] = {
        "the daemon's rights": partial(_rights, dry_run=dry_run),
        "the sources": _sources,
        "the clouds' scopes": _scopes,
        "the API server's certificate": api_server.check_addresses,
        "whether a kubelet can label itself": api_server.check_role_label,
        "the nodes": nodes.check_nodes,
        "the node groups' tokens": nodes.check_group_tokens,
        "the certificates' lifetimes": check_lifetimes,
        "the cluster's CA": check_authority,
        "that revoked nodes are kept out": check_revoked,
        "who else can approve": joining.check_other_approvers,
        "that the head start works": partial(check_head_start, has_leader=has_leader),
    }
    checks |= {} if dry_run else {"that the guards allow the daemon": joining.check_guards_allow}
    checks |= {"the kubelets": check_kubelets} if kubelets else {}
    return chain.from_iterable(starmap(cluster.attempt, checks.items()))


def _rights(cluster: Cluster, *, dry_run: bool) -> Iterator[Check]:
    session, settings = cluster.session, cluster.survey.settings
    if (daemon := cluster.daemon) is None:
        return
    clients, recovers = not settings.node_client_cert.disabled, settings.policy.recovery.enabled
    rules = needed_for(judges=True, clients=clients, recovers=recovers, writes=not dry_run)
    yield from (check_right(session, daemon, rule) for rule in rules)
    for feed in catalog.feeds(settings):
        resource, client = feed.resource, session.client_for(feed, daemon)
        if session.run(locate(client, resource)):
            severity = Status.WARN if feed.optional else Status.FAIL
            yield check_right(session, client, rule_for(resource, "list", "watch"), severity)
        elif feed.source.role in HOST_ROLES and settings.names_evidence:
            crd = f"{resource.plural}.{resource.group}"
            is_default = feed.source.role is Role.MACHINE and "machines" not in settings.model_fields_set
            yield Check(Status.OK if is_default else Status.WARN, f"The CRD {crd} is not installed")


def _sources(cluster: Cluster) -> Iterator[Check]:
    survey, index = cluster.survey, cluster.survey.index
    optional = {feed.source.name for feed in catalog.feeds(survey.settings) if feed.optional}
    warnings = [*loading.warnings(survey.settings), *survey.warnings, *hosts.upkeep(survey)]
    yield from (Check(Status.WARN, warning) for warning in warnings)
    yield from (Check(Status.OK, note) for note in hosts.awaited(survey))
    yield _evidence(survey)
    for name, source in index.all_sources.items():
        health = index.health(name)
        if health.error:
            status = (
                Status.UNCHECKED if name in survey.origin.withheld else Status.WARN if name in optional else Status.FAIL
            )
            yield Check(status, f"Cannot read {source.scope}: {health.error}")
        elif fault := survey.inquiry().scope_fault(source):
            yield Check(Status.FAIL, *fault)
        elif source.role in HOST_ROLES or source.family is Family.NODES:
            count = len(index.table(name))
            yield Check(Status.WARN if source.polled and not count else Status.OK, f"{source.scope}: {count}")
    yield from (Check(Status.WARN, f"{listing(names)}: {why}") for why, names in survey.object_warnings.items())


def _scopes(cluster: Cluster) -> Iterator[Check]:
    index = cluster.survey.index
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
