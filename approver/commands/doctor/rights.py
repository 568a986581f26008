"""The RBAC rules that the daemon needs, and whether it has them."""

from collections.abc import Iterator
from dataclasses import replace

from approver.commands.doctor.check import Check, Status
from approver.commands.reading.session import Session
from approver.kube.access import Rule, refused_verbs, rule_for
from approver.kube.client import Client
from approver.kube.events import EVENTS
from approver.kube.lease import Election
from approver.kube.resources import CSRS, NODE_LEASES, NODES
from approver.model.request import CLIENT_SIGNER, SERVING_SIGNER
from approver.settings.schema import Settings


def process_rules(election: Election | None, *, metrics_auth: bool) -> Iterator[Rule]:
    """List what the daemon needs in the cluster where it runs."""
    yield from election.rules if election else ()
    if metrics_auth:
        yield Rule("authentication.k8s.io", "tokenreviews", ("create",))
        yield Rule("authorization.k8s.io", "subjectaccessreviews", ("create",))


def needed(settings: Settings, *, dry_run: bool) -> Iterator[Rule]:
    """List what it needs in a cluster that it approves for, besides listing and watching its sources."""
    clients = not settings.node_client_cert.disabled
    yield rule_for(CSRS, "list", "watch")
    if clients:
        yield rule_for(NODES, "get")
    if clients and settings.policy.recovery.enabled:
        yield rule_for(NODE_LEASES, "get")
    if dry_run:
        return
    yield Rule(CSRS.group, f"{CSRS.plural}/approval", ("update",))
    for signer in (CLIENT_SIGNER, SERVING_SIGNER) if clients else (SERVING_SIGNER,):
        yield Rule(CSRS.group, "signers", ("approve",), name=signer)
    yield rule_for(EVENTS, "create")


def check_right(session: Session, client: Client, rule: Rule, severity: Status = Status.FAIL) -> Check:
    what = " ".join(filter(None, (rule.resource, rule.name, rule.namespace and f"in {rule.namespace}")))
    refused = session.run(refused_verbs(client, rule))
    # The server also takes a grant for all of a signer's domain, which a review does not look for.
    if refused and rule.resource == "signers":
        refused = session.run(refused_verbs(client, replace(rule, name="kubernetes.io/*")))
    if refused:
        return Check(
            severity, f"May not {', '.join(refused)} {what}. Add this rule:", str(replace(rule, verbs=refused))
        )
    return Check(Status.OK, f"May {', '.join(rule.verbs)} {what}")
