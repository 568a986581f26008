"""What to tell the operator when a handshake fails: first what happened, and then that cause's cure."""

from collections.abc import Sequence

from approver.model.evidence import Failure, Inconclusive, NoAnswer, NoRoute, Refused, Untrusted
from approver.model.text import listing
from approver.policy.rules.case import Objection

INIT = "`csr-approver init` proposes evidence that needs no handshake."
_CURES = {
    NoAnswer: "A firewall or network policy probably drops it. Let csr-approver's pods reach {where}.",
    Refused: "Nothing listens at {where}. Check that the kubelet runs, and its `address` and `port`.",
    NoRoute: "csr-approver's pods need a route to {where}. Check the pod network, and that it has that IP's family.",
    Untrusted: (
        "If serving certificates come from a CA of their own, set kubeletCA.file to it. If the kubelet has "
        "`tlsCertFile`, take that out, as it shows that file while its request waits."
    ),
    Inconclusive: "The daemon will try a handshake with {where}, and posts an Event if that fails.",
}
_ANY_OTHER = "Find out what listens at {where}, and whether a proxy is in between."


def failed(name: str, ip: str, port: int, failure: Failure, answered: Sequence[str], *, is_public: bool) -> Objection:
    where = f"{ip} port {port}"
    if answered and not isinstance(failure, Untrusted):
        # Its kubelet works, so the port may well be closed on purpose. Nobody should open it to the internet for us.
        bound = " A kubelet listens on one IP only if its `address` is set." * isinstance(failure, Refused)
        cure = "If that IP is not meant to be reached, put it in policy.unreachableNetworks."
        return f"The kubelet of {name} answered at {listing(answered)}, but {failure.cause}", cure + bound
    cure = _CURES.get(type(failure), _ANY_OTHER).format(where=where)
    if is_public and isinstance(failure, NoAnswer):
        cure += " Allow only the cluster's own addresses, and never open that port to the internet."
    if isinstance(failure, Inconclusive):
        return f"No handshake with the kubelet of {name} was made, as {failure.cause}", f"{cure} {INIT}"
    again = "" if isinstance(failure, Untrusted) else f" It is tried again. {INIT}"
    return f"The handshake with the kubelet of {name} failed: {failure.cause}", cure + again
