"""The rights that the daemon needs besides reading its sources. `doctor` checks them, and the chart grants them."""

from collections.abc import Iterator

from approver.kube.access import Rule, rule_for
from approver.kube.events import EVENTS
from approver.kube.resources import CSRS, NODE_LEASES, NODES
from approver.model.request import CLIENT_SIGNER, SERVING_SIGNER

RIGHTS = {
    rule_for(CSRS, "list", "watch"): {"judges"},
    rule_for(NODES, "get"): {"judges", "clients"},
    rule_for(NODE_LEASES, "get"): {"judges", "clients", "recovers"},
    Rule(CSRS.group, f"{CSRS.plural}/approval", ("update",)): {"judges", "writes"},
    Rule(CSRS.group, "signers", ("approve",), name=SERVING_SIGNER): {"judges", "writes"},
    Rule(CSRS.group, "signers", ("approve",), name=CLIENT_SIGNER): {"judges", "writes", "clients"},
    rule_for(EVENTS, "create"): {"judges", "writes"},
    Rule("authentication.k8s.io", "tokenreviews", ("create",)): {"metrics_auth"},
    Rule("authorization.k8s.io", "subjectaccessreviews", ("create",)): {"metrics_auth"},
}
"""Each rule is needed by a daemon that has all of its duties."""


def needed_for(**duties: bool) -> Iterator[Rule]:
    return (rule for rule, when in RIGHTS.items() if all(map(duties.get, when)))
