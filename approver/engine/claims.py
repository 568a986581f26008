"""Track the node names whose join was just approved, or is about to be.

Until the Node appears, this is all that keeps the same host from joining under a second name.
"""

from approver.engine.names import NameSet
from approver.model.request import CLEAN_UP_SECONDS, CLIENT_SIGNER, NODE_PREFIX, SERVING_SIGNER, Request, State


def admitted_node(request: Request) -> str | None:
    """Return the node name of an approved client request, whoever filed or approved it."""
    is_renewal = request.username == f"{NODE_PREFIX}{request.node}"
    admitted = request.state is State.APPROVED and request.signer == CLIENT_SIGNER and not is_renewal
    return request.node if admitted else None


class Claims:
    """Approvals that the cluster shows, and our own once they are decided. Times are by the API server's clock."""

    def __init__(self) -> None:
        self.claimed_names = NameSet()
        self._approved: dict[str, float] = {}
        self._approving: dict[str, dict[str, float]] = {}
        self._served: dict[str, float] = {}

    def was_served(self, node: str) -> bool:
        return node in self._served

    def note_served(self, request: Request) -> None:
        if request.node and request.signer == SERVING_SIGNER and request.state is State.APPROVED:
            self._served[request.node] = request.created

    def claimed_at(self, node: str) -> float | None:
        times = [*self._approving.get(node, {}).values(), self._approved.get(node)]
        return max((time for time in times if time is not None), default=None)

    def note_approved(self, node: str, when: float) -> None:
        self.claimed_names.add(node)
        self._approved[node] = max(when, self._approved.get(node, when))

    def claim(self, node: str, request: str, when: float) -> bool:
        """Claim a node name for a request. Return False if that request has claimed it already."""
        self.claimed_names.add(node)
        claims = self._approving.setdefault(node, {})
        is_new, claims[request] = request not in claims, when
        return is_new

    def release(self, node: str, request: str) -> bool:
        """Release the claim of a request that was not approved. Return False if it had none."""
        claims = self._approving.get(node, {})
        held = claims.pop(request, None) is not None
        if not claims:
            self._approving.pop(node, None)
        if self.claimed_at(node) is None:
            self.claimed_names.discard(node)
        return held

    def forget_claims(self, before: float) -> None:
        self._served = {node: when for node, when in self._served.items() if when >= before - CLEAN_UP_SECONDS}
        claimed = self._approved.keys() | self._approving.keys()
        self._approved = {node: when for node, when in self._approved.items() if when >= before}
        self._approving = {node: own for node, own in self._approving.items() if max(own.values()) >= before}
        for node in claimed - self._approved.keys() - self._approving.keys():
            self.claimed_names.discard(node)
