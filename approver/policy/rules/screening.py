"""The rules that need only the request: whose business it is, and what no later evidence could make right."""

from collections.abc import Iterator

from approver.errors import is_forbidden
from approver.model import keys
from approver.model.decision import Finding, Reason
from approver.model.inventory import ApiService, Family
from approver.model.names import is_dns_name, is_ip, is_localhost, is_node_name, is_service_name, matches, within
from approver.model.request import CLIENT_SIGNER, NODE_GROUP, NODE_PREFIX, SERVING_SIGNER, Kind, Request
from approver.model.text import listing, show
from approver.model.times import format_duration
from approver.policy.hosts.owners import Owners
from approver.policy.rules import hints
from approver.policy.rules.case import Case, Objection
from approver.sections.rules import Rules
from approver.sections.values import named_groups

_LEAST_BITS = {"RSA": 2048, "ECDSA": 256, "Ed25519": 0, "ML-DSA": 0}
_NOT_A_KUBELET = "A kubelet does not send this. Find out what else holds the requester's credential."


def classify(request: Request, settings: Rules) -> Kind | None:
    if request.signer == SERVING_SIGNER:
        return Kind.SERVING if request.is_by_a_node else None
    if request.signer != CLIENT_SIGNER:
        return None
    if request.is_by_a_node:
        return Kind.RENEWAL
    policy = settings.policy
    if request.username in policy.bootstrap_users or not set(request.groups).isdisjoint(policy.bootstrap_groups):
        return Kind.BOOTSTRAP
    is_named = any(named_groups(pattern, request.username) is not None for pattern in policy.credentials)
    return Kind.BOOTSTRAP if is_named else None


def not_ours(request: Request) -> Finding:
    """Say why a request is of none of the three kinds."""
    if not request.has_kubelet_signer:
        return Finding(
            Reason.OTHER_SIGNER,
            f"The signer is {show(request.signer)}, not one of the two kubelet signers",
            "Leave it to that signer's own approver.",
        )
    if request.signer == SERVING_SIGNER:
        return Finding(
            Reason.UNKNOWN_REQUESTER,
            f"The requester is {show(request.username)}, not a node",
            "If a kubelet filed it, its credential must map to system:node:NAME. On EKS, correct the IAM role's "
            "mapping in aws-auth or its access entry. Otherwise find out what filed it.",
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
            "Unset nodeClientCert.disabled to have client requests judged. With the guard on, no approver but one in "
            "guard.allowedUsers can approve a join.",
        )
    if request.node and matches(request.node, settings.policy.ignore_nodes):
        return Finding(
            Reason.DISABLED,
            f"Node {show(request.node)} matches policy.ignoreNodes",
            "Take it out of policy.ignoreNodes to have its requests judged.",
        )
    return None


def malformed(case: Case) -> Iterator[Objection]:
    if case.request.content is None:
        hint = f"If this is a dump, its spec.request seems redacted or edited. Otherwise: {_NOT_A_KUBELET}"
        yield f"Expected one plain PKCS#10 request, but {case.request.defect}", hint


def unverifiable(case: Case) -> Iterator[Objection]:
    case.inquiry.unsure = True
    message = (
        f"The installed cryptography library cannot verify a request that is signed with {case.request.unverifiable}"
    )
    yield message, "Upgrade csr-approver or its cryptography package, or set the kubelet to another key algorithm."


def _name_and_sans(case: Case) -> dict[str, None]:
    return dict.fromkeys(filter(None, (case.name, *case.content.sans)))


def localhost(case: Case) -> Iterator[Objection]:
    if local := [value for value in _name_and_sans(case) if is_localhost(value)]:
        message = f"The request names {listing(map(show, local))}, which is what every computer calls itself"
        yield message, hints.localhost(case.inquiry, local[0])


def _common_name(case: Case) -> str:
    """Return the one that the signer would use: the last."""
    return dict(case.content.subject).get("CN", "")


def bad_subject(case: Case) -> Iterator[Objection]:
    name, subject = _common_name(case), case.content.subject
    exact = sorted(subject) == [("CN", name), ("O", NODE_GROUP)]
    if not (exact and name.startswith(NODE_PREFIX) and is_node_name(name.removeprefix(NODE_PREFIX))):
        actual = listing(f"{field}={show(value)}" for field, value in subject)
        message = f"The subject should be O={NODE_GROUP}, CN={NODE_PREFIX}<valid Node name>, but is {actual}"
        yield message, f"Check the node's hostname. Otherwise: {_NOT_A_KUBELET}"


def other_name(case: Case) -> Iterator[Objection]:
    if (name := _common_name(case)) != case.request.username:
        hint = "If the host was renamed or cloned, remove the kubelet's old certificates and let it bootstrap again."
        yield f"{show(case.request.username)} may ask only under its own name, but asks as {show(name)}", hint


def bad_usages(case: Case) -> Iterator[Objection]:
    purpose = "server auth" if case.kind is Kind.SERVING else "client auth"
    if set(case.request.usages) - {"key encipherment"} != {"digital signature", purpose}:
        actual = listing(map(show, case.request.usages))
        message = f"The usages should be digital signature, {purpose} and at most key encipherment, but are {actual}"
        yield message, _NOT_A_KUBELET


def bad_sans(case: Case) -> Iterator[Objection]:
    content = case.content
    everything = content.sans + content.other_sans
    if case.kind is not Kind.SERVING:
        if everything:
            yield f"A client request should have no SAN, but has {listing(map(show, everything))}", _NOT_A_KUBELET
        return
    hint = "A kubelet asks for its Node's status.addresses: check what the kubelet or cloud provider puts there."
    if not everything:
        yield "A serving request should have a DNS or IP SAN, but has none", hint
    if bad := [*(name for name in content.dns_names if not is_dns_name(name)), *content.other_sans]:
        yield f"SANs should be plain DNS names or IP SANs, unlike {listing(map(show, bad))}", hint


def reserved(case: Case) -> Iterator[Objection]:
    api_ips = {ip for service in case.inquiry.read(keys.API_SERVICE, ApiService) for ip in service.ips}
    if taken := [san for san in case.content.sans if san in api_ips or is_service_name(san)]:
        hint = "Remove it from the Node's addresses, for instance with the kubelet's --node-ip."
        yield f"{listing(map(show, taken))} belongs to the API server or a Service, not to a node", hint
    names, networks = case.policy.reserved_names, case.policy.reserved_networks
    if listed := [value for value in _name_and_sans(case) if matches(value, names) or within(value, networks)]:
        key = "policy.reservedNames" if matches(listed[0], names) else "policy.reservedNetworks"
        if is_ip(listed[0]) and Owners(case.hosts, case.name).api_server_by(listed[0]):
            hint = f"Set the kubelet's --node-ip. Or move it from {key} to policy.apiServerAddresses."
            yield f"{listed[0]} is the API server's virtual IP, and is in {key}", hint
        else:
            yield f"{listing(map(show, listed))} is in {key}", "Give the host a name and address of its own."


def outside_networks(case: Case) -> Iterator[Objection]:
    allowed = case.policy.allowed_networks
    networks = (*allowed, *(entry.network for entry in case.policy.floating_networks))
    if outside := [ip for ip in case.content.ips if not within(ip, networks)]:
        hint = "Pin the node's address to one inside them, with the kubelet's --node-ip."
        yield f"{listing(outside)} is outside policy.allowedNetworks ({listing(map(str, allowed))})", hint


def weak_key(case: Case) -> Iterator[Objection]:
    least = _LEAST_BITS.get(case.content.key_type)
    if least is None or case.content.key_bits < least:
        actual = f"{case.content.key_type} of {case.content.key_bits} bits"
        allowed = "RSA of 2048 bits or more, a curve of 256 or more, Ed25519 or ML-DSA"
        yield f"The key should be {allowed}, but is {actual}", _NOT_A_KUBELET


def too_long(case: Case) -> Iterator[Objection]:
    asked, longest = case.request.lifetime, case.policy.max_lifetime
    if asked is not None and asked > longest:
        hint = "Ask for a shorter expirationSeconds. A kubelet sets none."
        yield f"It asks for {format_duration(asked)}, over the limit of {format_duration(longest)}", hint


def revoked(case: Case) -> Iterator[Objection]:
    for source in case.inquiry.sources(Family.REVOKED):
        # A revoked node cannot file a request at all, as the API server refuses it. So if we may not read the list,
        # a node's request that has no name but its own is still safe to approve.
        is_for_its_own_name = case.kind is not Kind.BOOTSTRAP and set(case.content.dns_names) <= {case.name}
        if not (is_for_its_own_name and is_forbidden(case.inquiry.facts.health(source.name).error)):
            case.inquiry.require([source])
    # A certificate for a revoked name would let that computer answer under it again.
    for revocation in filter(None, map(case.inquiry.revocation, (case.name, *case.content.dns_names))):
        yield hints.revoked(revocation, case.inquiry.settings.workload_cluster)
