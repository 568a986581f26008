"""The rules that need only the request: whose business it is, and what no later evidence could make right."""

from approver.model import keys
from approver.model.decision import Finding, Reason
from approver.model.inventory import ApiService
from approver.model.names import is_dns_name, is_localhost, is_node_name, matches, within
from approver.model.request import CLIENT_SIGNER, NODE_GROUP, NODE_PREFIX, SERVING_SIGNER, Content, Kind, Request
from approver.model.text import listing, show
from approver.model.times import format_duration
from approver.policy.advice import hints
from approver.policy.inquiry import Inquiry
from approver.sections.rules import Rules
from approver.sections.values import named_groups

_LEAST_BITS = {"RSA": 2048, "ECDSA": 256, "Ed25519": 0}
_NOT_A_KUBELET = "A kubelet does not send this. Find out what else holds the requester's credential."


def classify(request: Request, settings: Rules) -> Kind | None:
    by_node = request.username.startswith(NODE_PREFIX) and NODE_GROUP in request.groups
    if request.signer == SERVING_SIGNER:
        return Kind.SERVING if by_node else None
    if request.signer != CLIENT_SIGNER:
        return None
    if by_node:
        return Kind.RENEWAL
    policy = settings.policy
    if request.username in policy.bootstrap_users or not set(request.groups).isdisjoint(policy.bootstrap_groups):
        return Kind.BOOTSTRAP
    is_named = any(named_groups(pattern, request.username) is not None for pattern in policy.credentials)
    return Kind.BOOTSTRAP if is_named else None


def not_ours(request: Request) -> Finding:
    """Say why a request is of none of the three kinds."""
    if request.signer not in (CLIENT_SIGNER, SERVING_SIGNER):
        return Finding(
            Reason.OTHER_SIGNER,
            f"The signer is {show(request.signer)}, not one of the two kubelet signers",
            "Leave it to that signer's own approver.",
        )
    if request.signer == SERVING_SIGNER:
        return Finding(
            Reason.UNKNOWN_REQUESTER,
            f"The requester is {show(request.username)}, not a node",
            "A kubelet asks with its own client certificate. Find out what filed this, and leave it to its approver.",
        )
    return Finding(
        Reason.UNKNOWN_REQUESTER,
        f"The requester is {show(request.username)}, not a node or a bootstrap identity",
        "If kubelets bootstrap as this user, add it to policy.bootstrapUsers or its group to policy.bootstrapGroups.",
    )


def disabled(request: Request, kind: Kind, settings: Rules) -> Finding | None:
    if kind is not Kind.SERVING and settings.node_client_cert.disabled:
        return Finding(
            Reason.DISABLED,
            "It is a client request, and nodeClientCert.disabled is set",
            "Unset nodeClientCert.disabled to have client requests judged.",
        )
    if request.node and matches(request.node, settings.policy.ignore_nodes):
        return Finding(
            Reason.DISABLED,
            f"Node {show(request.node)} matches policy.ignoreNodes",
            "Take it out of policy.ignoreNodes to have its requests judged.",
        )
    return None


def screen(inquiry: Inquiry, request: Request, kind: Kind) -> None:
    """Find every reason to deny at once."""
    _check_usages(inquiry, request, kind)
    _check_lifetime(inquiry, request)
    inquiry.ran(Reason.BAD_USAGES, Reason.LIFETIME_TOO_LONG, Reason.MALFORMED)
    content = request.content
    if content is None:
        inquiry.find(Reason.MALFORMED, f"Expected one plain PKCS#10 request, but {request.defect}", _NOT_A_KUBELET)
        return
    inquiry.ran(
        Reason.LOCALHOST,
        Reason.BAD_SUBJECT,
        Reason.REQUESTER_MISMATCH,
        Reason.BAD_SAN,
        Reason.RESERVED_NAME,
        Reason.WEAK_KEY,
    )
    own_name = (request.node,) if request.node else ()
    values = tuple(dict.fromkeys(own_name + content.sans))
    if local := [value for value in values if is_localhost(value)]:
        message = f"The request names {listing(map(show, local))}, which is every computer, not one host"
        inquiry.find(Reason.LOCALHOST, message, hints.localhost(inquiry, local[0]))
    _check_subject(inquiry, request, content, kind)
    _check_sans(inquiry, content, kind)
    _check_reserved(inquiry, content, values)
    _check_networks(inquiry, content)
    _check_key(inquiry, content)


def _check_subject(inquiry: Inquiry, request: Request, content: Content, kind: Kind) -> None:
    common_names = [value for field, value in content.subject if field == "CN"]
    name = common_names[-1] if common_names else ""
    exact = sorted(content.subject) == [("CN", name), ("O", NODE_GROUP)]
    if not (exact and name.startswith(NODE_PREFIX) and is_node_name(name.removeprefix(NODE_PREFIX))):
        actual = listing(f"{field}={show(value)}" for field, value in content.subject)
        message = f"The subject should be O={NODE_GROUP}, CN={NODE_PREFIX}<valid Node name>, but is {actual}"
        inquiry.find(Reason.BAD_SUBJECT, message, f"Check the node's hostname. Otherwise: {_NOT_A_KUBELET}")
    if kind is not Kind.BOOTSTRAP and name != request.username:
        inquiry.find(
            Reason.REQUESTER_MISMATCH,
            f"{show(request.username)} may ask only under its own name, but asks as {show(name)}",
            "If the host was renamed or cloned, remove the kubelet's old certificates and let it bootstrap again.",
        )


def _check_usages(inquiry: Inquiry, request: Request, kind: Kind) -> None:
    purpose = "server auth" if kind is Kind.SERVING else "client auth"
    if set(request.usages) - {"key encipherment"} != {"digital signature", purpose}:
        actual = listing(map(show, request.usages))
        message = f"The usages should be digital signature, {purpose} and at most key encipherment, but are {actual}"
        inquiry.find(Reason.BAD_USAGES, message, _NOT_A_KUBELET)


def _check_sans(inquiry: Inquiry, content: Content, kind: Kind) -> None:
    everything = content.sans + content.other_sans
    if kind is not Kind.SERVING:
        if everything:
            message = f"A client request should have no SAN, but has {listing(map(show, everything))}"
            inquiry.find(Reason.BAD_SAN, message, _NOT_A_KUBELET)
        return
    hint = "A kubelet asks for its Node's status.addresses: check what the kubelet or cloud provider puts there."
    if not everything:
        inquiry.find(Reason.BAD_SAN, "A serving request should have a DNS or IP SAN, but has none", hint)
    if bad := [*(name for name in content.dns_names if not is_dns_name(name)), *content.other_sans]:
        message = f"SANs should be plain DNS names or IP SANs, unlike {listing(map(show, bad))}"
        inquiry.find(Reason.BAD_SAN, message, hint)


def is_service_name(name: str) -> bool:
    return (
        name in ("kubernetes", "kubernetes.default")
        or name.startswith("kubernetes.default.svc")
        or name.endswith((".svc", ".svc.cluster.local"))
    )


def _check_reserved(inquiry: Inquiry, content: Content, values: tuple[str, ...]) -> None:
    api_ips = {ip for service in inquiry.read(keys.API_SERVICE, ApiService) for ip in service.ips}
    if taken := [san for san in content.sans if san in api_ips or is_service_name(san)]:
        inquiry.find(
            Reason.RESERVED_NAME,
            f"{listing(map(show, taken))} belongs to the API server or a Service, not to a node",
            "Remove it from the Node's addresses, for instance with the kubelet's --node-ip.",
        )
    policy = inquiry.policy
    if listed := [v for v in values if matches(v, policy.reserved_names) or within(v, policy.reserved_networks)]:
        inquiry.find(
            Reason.RESERVED_NAME,
            f"{listing(map(show, listed))} is in policy.reservedNames or policy.reservedNetworks",
            "Give the host a name and address of its own.",
        )


def _check_networks(inquiry: Inquiry, content: Content) -> None:
    allowed = inquiry.policy.allowed_networks
    if not (allowed and content.ips):
        return
    inquiry.ran(Reason.OUTSIDE_NETWORKS)
    networks = (*allowed, *(entry.network for entry in inquiry.policy.floating_networks))
    if outside := [ip for ip in content.ips if not within(ip, networks)]:
        inquiry.find(
            Reason.OUTSIDE_NETWORKS,
            f"{listing(outside)} is outside policy.allowedNetworks ({listing(map(str, allowed))})",
            "Pin the node's address to one inside them, with the kubelet's --node-ip.",
        )


def _check_key(inquiry: Inquiry, content: Content) -> None:
    least = _LEAST_BITS.get(content.key_type)
    if least is None or content.key_bits < least:
        actual = f"{content.key_type} of {content.key_bits} bits"
        message = f"The key should be RSA of 2048 bits or more, a curve of 256 or more, or Ed25519, but is {actual}"
        inquiry.find(Reason.WEAK_KEY, message, _NOT_A_KUBELET)


def _check_lifetime(inquiry: Inquiry, request: Request) -> None:
    longest = inquiry.policy.max_lifetime
    if request.lifetime is not None and request.lifetime > longest:
        inquiry.find(
            Reason.LIFETIME_TOO_LONG,
            f"It asks for {format_duration(request.lifetime)}, over the limit of {format_duration(longest)}",
            "Ask for a shorter expirationSeconds. A kubelet sets none.",
        )
