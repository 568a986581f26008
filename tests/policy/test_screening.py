from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import dsa, ec, ed25519, rsa

from lab import pki
from lab.objects import plain
from tests.world import World, make

HOST = make.joined("w1", "192.0.2.1")
API_SERVICE = plain("v1", "Service", "kubernetes", "default", spec={"clusterIPs": ["10.96.0.1", "fd00::1"]})


def with_subject(text):
    return pki.request_pem(x509.Name.from_rfc4514_string(text), ["w1"])


@pytest.mark.parametrize(
    ("changes", "outcome"),
    [
        ({"signerName": "example.com/mine"}, "ignore OtherSigner"),
        ({"username": "alice"}, "ignore UnknownRequester"),
        ({"groups": ["system:bootstrappers"]}, "ignore UnknownRequester"),
        ({"usages": ["server auth"]}, "deny BadUsages"),
        ({"usages": ["digital signature", "client auth"]}, "deny BadUsages"),
        ({"usages": ["digital signature", "server auth", "client auth"]}, "deny BadUsages"),
        ({"usages": ["server auth", "key encipherment", "digital signature"]}, "approve HostVerified"),
        ({"expirationSeconds": 367 * 86400}, "approve HostVerified"),
        ({"expirationSeconds": 367 * 86400 + 1}, "deny LifetimeTooLong"),
        ({"request": "!"}, "deny Malformed"),
    ],
)
def test_fields_of_the_spec(changes, outcome):
    csr = make.serving("w1", "w1")
    csr["spec"] |= changes
    assert World(HOST).outcome(csr) == outcome


@pytest.mark.parametrize(
    ("user", "groups", "kind"),
    [
        ("system:serviceaccount:openshift-machine-config-operator:node-bootstrapper", [], "bootstrap"),
        ("system:bootstrap:abcdef", ["system:bootstrappers", "any"], "bootstrap"),
        ("system:node:w1", ["system:nodes", "system:bootstrappers"], "renewal"),
        ("system:node:w1", [], None),
        ("alice", ["system:nodes"], None),
    ],
)
def test_requester_of_a_client_request_decides_its_kind(user, groups, kind):
    decision = World(HOST).decide(make.csr(pki.request_pem(pki.node_subject("w1")), user, groups))
    assert decision.kind == kind
    assert (decision.reason == "UnknownRequester") == (kind is None)


def test_disabling_client_requests_leaves_serving_ones():
    world = World(HOST, nodeClientCert={"disabled": True})
    assert world.outcome(make.bootstrap("w2")) == world.outcome(make.renewal("w1")) == "ignore Disabled"
    assert world.decide(make.renewal("w1")).kind == "renewal"
    assert world.outcome(make.serving("w1", "w1")) == "approve HostVerified"


def test_ignored_nodes_are_left_alone_even_if_they_would_be_denied():
    world = World(HOST, policy={"ignoreNodes": ["Win-*"]})
    assert world.outcome(make.serving("win-1", "localhost")) == "ignore Disabled"
    assert world.outcome(make.serving("w1", "w1")) == "approve HostVerified"


@pytest.mark.parametrize(
    "san",
    [
        *("localhost", "LocalHost.", "localhost.localdomain", "localhost4", "localhost6.x", "ip6-localhost"),
        *("ip6-loopback", "a.b.localhost", "127.0.0.1", "127.9.9.9", "::1", "::ffff:127.0.0.1", "0.0.0.0", "::"),
        x509.DNSName("127.0.0.1"),
    ],
)
def test_localhost_is_denied_though_a_source_lists_it(san):
    world = World(make.joined("w1", getattr(san, "value", san)))
    assert world.outcome(make.serving("w1", "w1", san)) == "deny Localhost"


@pytest.mark.parametrize("name", ["localhost-1", "mylocalhost", "a.localhost.example"])
def test_lookalikes_of_localhost_are_ordinary_names(name):
    assert World(make.machine("m", name)).outcome(make.bootstrap(name)) == "approve HostVerified"


@pytest.mark.parametrize(
    "subject",
    [
        "CN=system:node:w1",
        "O=system:nodes",
        "CN=system:node:w1,O=system:masters",
        "CN=system:node:w1,O=system:nodes,O=system:nodes",
        "CN=system:node:w1,OU=x,O=system:nodes",
        "CN=system:node:w1,CN=system:node:w1,O=system:nodes",
        "CN=w1,O=system:nodes",
        "CN=system:node:W1,O=system:nodes",
        "CN=system:node:w1.,O=system:nodes",
        "CN=system:node:,O=system:nodes",
    ],
)
def test_subject_must_be_exact(subject):
    assert World(HOST).outcome(make.serving("w1", pem=with_subject(subject))) == "deny BadSubject"


def test_a_node_cannot_ask_as_another():
    decision = World(HOST).decide(make.serving("w2", pem=with_subject("CN=system:node:w1,O=system:nodes")))
    assert (decision.verdict, decision.reason) == ("deny", "RequesterMismatch")
    assert decision.message == "system:node:w2 may ask only under its own name, but asks as system:node:w1"


@pytest.mark.parametrize(
    "sans",
    [[], ["*.w1"], ["w 1"], ["a..b"], [x509.DNSName("192.0.2.1")], ["w1", x509.RFC822Name("a@b.example")]],
)
def test_serving_sans_must_be_plain(sans):
    assert World(HOST).outcome(make.serving("w1", *sans)) == "deny BadSAN"


@pytest.mark.parametrize("san", ["w1", x509.UniformResourceIdentifier("spiffe://x")])
def test_a_client_request_has_no_san(san):
    assert World(HOST).outcome(make.renewal("w1", pem=pki.request_pem(pki.node_subject("w1"), [san]))) == "deny BadSAN"


@pytest.mark.parametrize(
    "san",
    [
        *("kubernetes", "Kubernetes.Default.", "kubernetes.default.svc.corp", "db.prod.svc", "db.x.svc.cluster.local"),
        *("10.96.0.1", "fd00:0::1", x509.IPAddress(ip_address("::ffff:10.96.0.1")), "api.prod", "198.51.100.7"),
    ],
)
def test_reserved_names_are_denied(san):
    world = World(HOST, API_SERVICE, policy={"reservedNames": ["api.*"], "reservedNetworks": ["198.51.100.0/24"]})
    assert world.outcome(make.serving("w1", "w1", san)) == "deny ReservedName"


def test_a_reserved_node_name_cannot_join():
    world = World(make.machine("m", "fedora"), policy={"reservedNames": ["fedora"]})
    assert world.outcome(make.bootstrap("fedora")) == "deny ReservedName"


@pytest.mark.parametrize(
    ("ip", "outcome"),
    [
        ("192.0.2.1", "approve HostVerified"),
        ("203.0.113.1", "approve HostVerified"),
        ("10.0.0.1", "deny OutsideNetworks"),
    ],
)
def test_allowed_networks_include_floating_ones(ip, outcome):
    policy = {"allowedNetworks": ["192.0.2.0/24"], "floatingNetworks": ["203.0.113.0/24"]}
    assert World(make.joined("w1", "192.0.2.1", "10.0.0.1"), policy=policy).outcome(make.serving("w1", ip)) == outcome


@pytest.mark.parametrize(
    ("new_key", "outcome"),
    [
        (lambda: rsa.generate_private_key(65537, 2046), "deny WeakKey"),
        (lambda: rsa.generate_private_key(65537, 2048), "approve HostVerified"),
        (lambda: ec.generate_private_key(ec.SECP224R1()), "deny WeakKey"),
        (lambda: ec.generate_private_key(ec.SECP384R1()), "approve HostVerified"),
        (lambda: dsa.generate_private_key(2048), "deny WeakKey"),
        (ed25519.Ed25519PrivateKey.generate, "approve HostVerified"),
    ],
)
def test_keys(new_key, outcome):
    pem = pki.request_pem(pki.node_subject("w1"), ["w1"], new_key())
    assert World(HOST).outcome(make.serving("w1", pem=pem)) == outcome


def test_a_request_that_we_cannot_verify_is_neither_approved_nor_ever_denied():
    world = World(make.joined("w1"), policy={"denyAfter": "1m"})
    decision = world.decide(
        make.serving("w1", "w1", age=3600), content=None, defect="unknown", unverifiable="ML-DSA-65"
    )
    assert (decision.verdict, decision.reason, decision.needs) == ("wait", "SourceUnavailable", ())
    assert ("ML-DSA-65" in decision.message, decision.hint.startswith("Upgrade")) == (True, True)


@pytest.mark.parametrize(
    ("san", "policy", "message"),
    [
        ("192.0.2.1", {"reservedNetworks": ["192.0.2.1"]}, "192.0.2.1 is in policy.reservedNetworks"),
        ("api", {"reservedNames": ["api"], "apiServerAddresses": ["api"]}, "api is in policy.reservedNames"),
    ],
)
def test_only_the_api_servers_reserved_ip_is_called_virtual(san, policy, message):
    assert World(policy=policy).decide(make.serving("w1", san)).message == message
