"""Would a Node get its next serving certificate? `forecast`, `explain` and the gauge all ask here."""

from dataclasses import replace

from approver.model.decision import Decision, Finding, Reason, Verdict
from approver.model.inventory import Node
from approver.model.request import Request
from approver.telling.forecast import next_request
from approver.telling.trial import Trial


def if_filed_at_all(request: Request, decision: Decision) -> Decision:
    """Correct the verdict on a Node's next request, where its kubelet would file none."""
    if decision.verdict is not Verdict.APPROVE or (request.content and request.content.ips):
        return decision
    finding = Finding(
        Reason.UNKNOWN_ADDRESS,
        f"Node {request.name} lists no IP, so its kubelet will file no serving request",
        "Set the kubelet's --node-ip, or find out why the cloud provider has not given the Node its addresses.",
    )
    return replace(decision.led_by(finding), verdict=Verdict.WAIT, findings=(finding,))


def with_a_kubelet_that_answers(node: Node, cluster: Trial) -> Trial:
    """For a caller that dials no kubelet, or cannot reach this one. If it does not answer, it is stuck once it asks."""
    return cluster.with_kubelet_of(next_request(node, cluster.now))


def risk_to(node: Node, cluster: Trial) -> Decision | None:
    """Return the verdict on a Node's next serving request, if that puts the node at risk."""
    if cluster.inquiry.revocation(node.name):
        return None
    upcoming = next_request(node, cluster.now)
    decision = if_filed_at_all(upcoming, cluster.judge(upcoming))
    # A request that only lacks evidence that nobody has fetched yet may well pass.
    return decision if decision.verdict in (Verdict.WAIT, Verdict.DENY) and not decision.needs else None
