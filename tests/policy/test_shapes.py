"""The shapes of node that a handshake proves. Each is followed by the lies that look most like it."""

from typing import NamedTuple

import pytest

from approver.model.evidence import Failure, Inconclusive, Lookup, NoRoute, Refused, Untrusted
from lab.objects import api_endpoints, as_control_plane, kubelet_ca
from tests.shapes import ALERT, Network, certificate, node, request_of
from tests.world import make

IP, SECOND, PUBLIC, V6, ELSEWHERE = "10.0.0.11", "10.1.0.11", "203.0.113.11", "2001:db8::11", "10.0.0.99"
EXTERNAL, VIP, DAY = f"ExternalIP={PUBLIC}", "10.0.0.100", 86400
OK, RENEWED = "approve HandshakeVerified", "approve CertificateRenewed"
UNPROVED, NO_PROOF, TAKEN = "wait UnknownAddress", "wait NoHost", "wait AddressConflict"
GROUP = {"name": "g", "nodes": ["w*"], "networks": ["10.0.0.0/24"]}
BOTH = {"nodeGroups": [GROUP], "policy": {"verifyByHandshake": True}}
ONLY_RENEWALS = {"policy": {"verifyByHandshake": False}}
DOMAIN = {"policy": {"domains": ["cloud.example"]}}
KUBE_VIP = {"policy": {"apiServerAddresses": [VIP, "api.example"]}}
OTHER_SERVER = as_control_plane(node("cp2", "10.0.0.12", VIP))


def unreachable(*networks, **more):
    return {"policy": {"unreachableNetworks": list(networks), **more}}


class Shape(NamedTuple):
    node: dict
    expected: str
    kubelets: object = (IP,)
    dns: dict = {}  # noqa: RUF012
    settings: dict = {}  # noqa: RUF012
    others: tuple = ()
    servers: tuple = ()
    sans: tuple = ()

    def decide(self, settings=None):
        network = Network(self.kubelets, self.dns, self.servers)
        csr = request_of(self.node, *self.sans)
        return network.decide(csr, self.node, self.others, **self.settings if settings is None else settings), network


def named(name, expected, ips=(IP,), **more):
    return Shape(node("w1", IP, "w1", f"InternalDNS={name}"), expected, dns={name: ips}, **more)


def renewing(*addresses, has, expected, at=(IP,), **more):
    return Shape(
        node("w1", IP, "w1", *addresses), expected, dict.fromkeys(at, certificate("w1", "w1", IP, *has)), **more
    )


SHAPES = {
    "a short Hostname": Shape(node("w1.corp", IP, "w1"), OK),
    "that is not its first label": Shape(node("w1.corp", IP, "vault"), UNPROVED),
    "that is listed as another type": Shape(node("w1.corp", IP, "InternalDNS=w1"), UNPROVED),
    "of a name that DNS places elsewhere": Shape(node("db.corp", IP, "db"), UNPROVED, dns={"db.corp": [ELSEWHERE]}),
    "of a name that is the API server's": Shape(node("api.example", IP, "api"), UNPROVED, settings=KUBE_VIP),
    "of a node whose group does not derive it": Shape(
        node("vault.w.corp", IP, "vault"), UNPROVED, settings=BOTH | {"nodeGroups": [GROUP | {"nodes": ["*.w.corp"]}]}
    ),
    "that an older Node has as its first label": Shape(node("w1.b", IP, "w1"), TAKEN, others=(node("w1.a", age=DAY),)),
    "a new cp beside an older cp.corp": Shape(node("cp", IP, "cp"), TAKEN, others=(node("cp.corp", age=DAY),)),
    "beside a silent one": Shape(
        node("cp", IP, "cp"), OK, others=(node("cp.corp", age=DAY, ready=False, heartbeat=999),)
    ),
    "beside a newer one": Shape(node("cp", IP, "cp"), OK, others=(node("cp.corp", age=1),)),
    "with a certificate that has it": renewing(has=(), expected=RENEWED, others=(node("w1.corp", age=DAY),)),
    "in a group": Shape(
        node("w1", IP, "w1"), TAKEN, settings={"nodeGroups": [GROUP]}, others=(node("w1.corp", age=DAY),)
    ),
    "its name under a cloud's domain": named("w1.zone.internal", OK),
    "that DNS does not have": named("w1.zone.internal", UNPROVED, ()),
    "that DNS also has elsewhere": named("w1.zone.internal", UNPROVED, (IP, ELSEWHERE)),
    "that DNS also has in another family": named("w1.zone.internal", UNPROVED, (IP, V6)),
    "that cannot be looked up": named("w1.zone.internal", "wait SourceUnavailable", Failure("timeout")),
    "that the API server's certificate has": named("w1.zone.internal", TAKEN, servers=("w1.zone.internal",)),
    "that a pod takes for a Service": named("w1.shop", UNPROVED)._replace(
        dns={"w1.shop": [IP], "?w1.shop": [ELSEWHERE]}
    ),
    "that the Node does not list": Shape(node("w1", IP), UNPROVED, dns={"w1.a": [IP]}, sans=(IP, "w1.a")),
    "a name made of its IP": named("ip-10-0-0-11.ec2.internal", OK),
    "made of a longer IP": named("ip-110-0-0-11.ec2.internal", UNPROVED),
    "made of another IP": named("ip-10-0-0-1.ec2.internal", UNPROVED),
    "a name under policy.domains": named("4f1c.vm.cloud.example", OK, settings=DOMAIN),
    "without that setting": named("4f1c.vm.cloud.example", UNPROVED),
    "under a domain that only ends alike": named("a.evilcloud.example", UNPROVED, settings=DOMAIN),
    "five further names": Shape(node("w1", IP, *(f"InternalDNS=w1.z{n}" for n in range(5))), UNPROVED),
    "its own name at another's IPv4, for IPv6 only": Shape(
        node("w1.a", V6, "w1.a"), UNPROVED, (V6,), {"w1.a": [ELSEWHERE]}
    ),
    "its own name as a StatefulSet's pod": Shape(
        node("a.db.shop", IP, "a.db.shop"), UNPROVED, dns={"?a.db.shop": [ELSEWHERE]}
    ),
    "only an ExternalIP": Shape(node("w1", EXTERNAL, "w1"), OK, (PUBLIC,)),
    "that renews with the handshake off": Shape(
        node("w1", EXTERNAL),
        RENEWED,
        {PUBLIC: certificate("w1", PUBLIC)},
        settings=ONLY_RENEWALS,
        others=(kubelet_ca("CA"),),
    ),
    "a closed public IP": Shape(node("w1", IP, EXTERNAL), OK, settings=unreachable("PUBLIC")),
    "with no setting": Shape(node("w1", IP, EXTERNAL), NO_PROOF),
    "one of each family": Shape(node("w1", IP, EXTERNAL, f"ExternalIP={V6}"), OK, settings=unreachable("public")),
    "two of one family": Shape(
        node("w1", IP, EXTERNAL, "ExternalIP=203.0.113.12"), NO_PROOF, settings=unreachable("public")
    ),
    "a second one, gained by a renewal": renewing(
        "ExternalIP=203.0.113.12", EXTERNAL, has=(PUBLIC,), expected=NO_PROOF, settings=unreachable("public")
    ),
    "listed as an InternalIP": Shape(node("w1", IP, PUBLIC), NO_PROOF, settings=unreachable("public")),
    "a private ExternalIP": Shape(node("w1", IP, "ExternalIP=100.64.0.1"), NO_PROOF, settings=unreachable("public")),
    "a metadata address": Shape(node("w1", IP, "ExternalIP=168.63.129.16"), UNPROVED, settings=unreachable("public")),
    "a neighbour's": Shape(
        node("w1", IP, EXTERNAL), TAKEN, settings=unreachable("public"), others=(node("w2", EXTERNAL),)
    ),
    "the API server's": Shape(node("w1", IP, EXTERNAL), TAKEN, settings=unreachable("public"), servers=(PUBLIC,)),
    "with no IP that answers": Shape(node("w1", EXTERNAL), NO_PROOF, (), settings=unreachable("public")),
    "where only another's kubelet answers": Shape(
        node("w1", EXTERNAL), UNPROVED, {PUBLIC: certificate("w2")}, settings=unreachable("public")
    ),
    "that is its only one, and answers": Shape(node("w1", EXTERNAL), OK, (PUBLIC,), settings=unreachable("public")),
    "a bank's name and IP": Shape(
        node("www", IP, EXTERNAL, "ExternalDNS=www.bank"),
        UNPROVED,
        dns={"www.bank": [PUBLIC]},
        settings=unreachable("public"),
    ),
    "the same as its own name": Shape(
        node("www.bank", IP, EXTERNAL, "www.bank"), UNPROVED, dns={"www.bank": [PUBLIC]}, settings=unreachable("public")
    ),
    "a name at a public IP that does answer": Shape(
        node("w1", IP, EXTERNAL, "ExternalDNS=w1.a"), OK, (IP, PUBLIC), {"w1.a": [PUBLIC]}, unreachable("public")
    ),
    "a second network, listed first": Shape(node("w1", SECOND, IP), OK, settings=unreachable("10.1.0.0/24")),
    "five IPs in it": Shape(
        node("w1", IP, *(f"10.1.0.{n}" for n in range(5))), NO_PROOF, settings=unreachable("10.1.0.0/24")
    ),
    "one that the Node does not list": Shape(
        node("w1", IP), UNPROVED, settings=unreachable("10.1.0.0/24"), sans=(IP, SECOND)
    ),
    "dual stack with one listener": Shape(node("w1", IP, V6), OK, settings=unreachable("2001:db8::/64")),
    "a second IP with its certificate": renewing(SECOND, has=(), expected=OK, at=(IP, SECOND)),
    "with another kubelet's alert": Shape(node("w1", IP, SECOND), UNPROVED, {IP: certificate("w1", IP), SECOND: ALERT}),
    "a renewal of a further name": renewing("InternalDNS=old.corp", has=("old.corp",), expected=RENEWED),
    "that its Node no longer lists": renewing(has=("old.corp",), expected=UNPROVED, sans=(IP, "old.corp")),
    "the same with the handshake off": renewing(
        has=("old.corp",), expected=NO_PROOF, sans=(IP, "old.corp"), settings=ONLY_RENEWALS, others=(kubelet_ca("CA"),)
    ),
    "of the API server's virtual IP": renewing(VIP, has=(VIP,), expected=TAKEN, servers=(VIP,)),
    "of that IP with the handshake off": renewing(
        VIP, has=(VIP,), expected=NO_PROOF, servers=(VIP,), settings=ONLY_RENEWALS, others=(kubelet_ca("CA"),)
    ),
    "of a link-local IP that the API server has too": renewing(
        "fe80::1", has=("fe80::1",), expected=UNPROVED, servers=("fe80::1",)
    ),
    "of the API server's name": renewing(
        "InternalDNS=k8s.corp", has=("k8s.corp",), expected=TAKEN, servers=("k8s.corp",)
    ),
    "of its own, which KubeKey put there": renewing(
        SECOND, has=(SECOND,), expected=RENEWED, at=(IP, SECOND), servers=("w1", IP, SECOND)
    ),
    "kube-vip": Shape(
        as_control_plane(node("cp", VIP, IP)), OK, settings=KUBE_VIP, others=(api_endpoints(IP), OTHER_SERVER)
    ),
    "on a worker": Shape(
        node("w1", IP, VIP), TAKEN, (IP, VIP), settings=KUBE_VIP, others=(api_endpoints(IP), OTHER_SERVER)
    ),
    "on a control-plane node that is no endpoint": Shape(
        as_control_plane(node("cp", IP, VIP)),
        TAKEN,
        (IP, VIP),
        settings=KUBE_VIP,
        others=(api_endpoints("10.0.0.12"), OTHER_SERVER),
    ),
    "another server's own IP": Shape(
        as_control_plane(node("cp", IP, "10.0.0.12")),
        TAKEN,
        (IP, "10.0.0.12"),
        others=(api_endpoints(IP, "10.0.0.12"), OTHER_SERVER),
    ),
    "the API server's name, which never floats": Shape(
        as_control_plane(node("cp", IP, "InternalDNS=api.example")),
        TAKEN,
        settings=KUBE_VIP,
        others=(api_endpoints(IP),),
    ),
    "a node named by its IP": Shape(node(IP, IP), OK),
    "that another Node lists": Shape(node(IP, IP), TAKEN, others=(node("w2", IP),)),
    "a group and a public IP that answers": Shape(node("w1", IP, EXTERNAL, "w1"), OK, (PUBLIC,), settings=BOTH),
    "with the handshake off": Shape(node("w1", IP, EXTERNAL), UNPROVED, (IP, PUBLIC), settings={"nodeGroups": [GROUP]}),
    "a group and a closed one": Shape(
        node("w1", IP, EXTERNAL), OK, settings=BOTH | unreachable("public", verifyByHandshake=True)
    ),
    "where no IP answers": Shape(
        node("w1", IP, EXTERNAL), UNPROVED, (), settings=BOTH | unreachable("public", verifyByHandshake=True)
    ),
    "where another's kubelet has the group's IP": Shape(
        node("w1", IP, EXTERNAL),
        UNPROVED,
        {IP: certificate("w2")},
        settings=BOTH | unreachable("public", verifyByHandshake=True),
    ),
    "a group's node under a domain of its choice": Shape(
        node("w1.pay", IP, "w1.pay"), "approve GroupVerified", (), settings={"nodeGroups": [GROUP]}
    ),
    "that DNS places elsewhere": Shape(
        node("w1.pay", IP, "w1.pay"), UNPROVED, (), {"w1.pay": [ELSEWHERE]}, {"nodeGroups": [GROUP]}
    ),
    "under a domain that the glob spells out": Shape(
        node("w1.pay", IP, "w1.pay"),
        "approve GroupVerified",
        (),
        {"w1.pay": [ELSEWHERE]},
        {"nodeGroups": [GROUP | {"nodes": ["w*.pay"]}]},
    ),
}


@pytest.mark.parametrize("name", SHAPES)
def test_a_healthy_shape_is_proved_and_the_nearest_lie_is_not(name):
    decision, _ = SHAPES[name].decide()
    assert f"{decision.verdict} {decision.reason}" == SHAPES[name].expected, decision.message


@pytest.mark.parametrize(
    "name", ["a closed public IP", "a second network, listed first", "dual stack with one listener"]
)
def test_no_unreachable_ip_is_waited_for_once_another_has_answered(name):
    decision, network = SHAPES[name].decide()
    assert network.dialled == [IP]
    assert sum("its Node's word" in evidence.source for evidence in decision.evidence) == 1


def test_one_request_causes_few_lookups():
    _, network = SHAPES["five further names"].decide()
    assert [question for question in network.asked if isinstance(question, Lookup)] == []


DNS_RULES = {"dns": {"namePattern": ".*", "networks": ["10.0.0.0/8"]}}


@pytest.mark.parametrize(
    ("others", "expected"),
    [
        ([node("w2", IP, age=DAY)], "wait"),
        ([node("w2", IP, age=1)], "approve"),
        ([node("w2", IP, age=DAY, ready=False, heartbeat=999)], "approve"),
        ([api_endpoints(IP)], "wait"),
    ],
)
def test_under_the_dns_rules_a_nodes_own_name_yields_to_an_older_node_and_to_the_api_server(others, expected):
    shape = Shape(node("w2.corp", IP, "w2.corp"), "", dns={"w2.corp": [IP]}, settings=DNS_RULES, others=others)
    assert shape.decide()[0].verdict == expected


@pytest.mark.parametrize("link", ["w1", ""])
def test_a_node_named_by_a_machines_ip_stops_no_proof_and_gets_nothing(link):
    cluster = make.machine("m", "w1", IP, link=link), node("w1", IP), node(IP, ELSEWHERE)
    assert Network(()).decide(make.serving("w1", "w1", IP), cluster).verdict == "approve"
    assert Network(()).decide(make.serving(IP, IP), cluster).verdict == "wait"


FIXES = {
    "a closed public IP": (Shape(node("w1", IP, EXTERNAL), ""), unreachable("public")),
    "a second network": (Shape(node("w1", IP, SECOND), ""), unreachable("10.1.0.0/24")),
    "IPv6": (Shape(node("w1", IP, V6), ""), unreachable("2001:db8::/64")),
    "both at once": (Shape(node("w1", IP, SECOND, EXTERNAL), ""), unreachable("10.1.0.0/24", "public")),
    "public IPv6 beside a public IPv4 that answers": (
        Shape(node("w1", EXTERNAL, f"ExternalIP={V6}"), "", (PUBLIC,)),
        unreachable("2001:db8::/64"),
    ),
    "beside a group": (Shape(node("w1", IP, EXTERNAL), "", settings=BOTH), unreachable("public")),
    "a cloud's name": (
        named("a1.cloud.example", "", others=(node("w2", "ExternalDNS=b2.cloud.example"),)),
        DOMAIN,
    ),
    "settings that turned the handshake off": (
        Shape(node("w1", IP), "", settings={"hosts": [{"name": "nas"}]}),
        {"policy": {"verifyByHandshake": True}},
    ),
}


@pytest.mark.parametrize("name", FIXES)
def test_the_fix_is_one_setting_that_ends_the_wait(name):
    shape, expected = FIXES[name]
    decision, _ = shape.decide()
    assert decision.fix.settings == expected
    assert decision.hint.startswith(decision.fix.advice)
    assert "firewall" not in decision.hint
    fixed = shape.settings | {"policy": shape.settings.get("policy", {}) | expected["policy"]}
    assert shape.decide(fixed)[0].verdict == "approve"


@pytest.mark.parametrize(
    "shape",
    [
        Shape(node("w1", IP, ELSEWHERE), ""),
        Shape(node("w1", IP, "10.9.9.1"), ""),
        Shape(node("w1", IP, SECOND), "", others=(api_endpoints("10.1.0.1"),)),
        Shape(node("w1", IP, SECOND), "", ()),
        Shape(
            node("w1", IP, SECOND),
            "",
            others=(node("w2", "InternalDNS=x.other"),),
            settings=unreachable(apiServerAddresses=["10.1.0.2"]),
        ),
        named("a1.cloud.example", ""),
    ],
    ids=[
        "an IP that answered",
        "the server's certificate",
        "an endpoint",
        "nothing answered",
        "a virtual IP",
        "a lone domain",
    ],
)
def test_a_liar_cannot_steer_the_fix_and_an_entry_keeps_the_handshake_on(shape):
    assert shape.decide()[0].fix.settings["policy"] == {"verifyByHandshake": True}


@pytest.mark.parametrize(
    "name", ["with another kubelet's alert", "of the API server's virtual IP", "its own name as a StatefulSet's pod"]
)
def test_no_entry_is_offered_for_what_is_shown_to_be_anothers(name):
    assert SHAPES[name].decide()[0].fix is None


def test_a_node_outside_every_group_hears_first_that_the_handshake_is_off():
    decision, _ = Shape(node("x1", IP), "", settings={"nodeGroups": [GROUP]}).decide()
    assert decision.hint.startswith("These settings turn the proof by handshake off")
    assert decision.fix.advice in decision.hint


@pytest.mark.parametrize(
    ("failure", "cure"),
    [
        (None, "firewall"),
        (Refused("it refused"), "Check that the kubelet runs"),
        (NoRoute("no route"), "need a route"),
        (Untrusted("it does not verify"), "If serving certificates come from a CA of their own, set kubeletCA"),
        (Failure("it hung up"), "Find out what listens"),
        (Inconclusive("not from here"), "The daemon will try"),
    ],
)
def test_a_failed_handshake_opens_with_what_happened_and_has_that_causes_cure(failure, cure):
    decision, _ = Shape(node("w1", IP), "", {IP: failure} if failure else ()).decide()
    assert decision.reason == "NoHost"
    assert "handshake with the kubelet of w1" in decision.message.partition(":")[0]
    assert "openshift" not in decision.message
    assert len(decision.findings) == 1
    assert cure in decision.without_fix(decision.hint)


def test_nobody_is_told_to_open_a_public_port_to_all():
    assert "never open that port to the internet" in Shape(node("w1", EXTERNAL), "", ()).decide()[0].hint


def test_a_neighbour_that_lists_a_nodes_ip_is_named_as_the_one_to_correct():
    decision, _ = renewing(has=(), expected="", others=(node("w2", IP),)).decide()
    assert f"The kubelet at {IP} shows the certificate of w1, so w2 is the one to correct" in decision.hint


def test_no_group_is_advised_to_take_in_a_link_local_network():
    decision, _ = Shape(node("w1", IP, "fe80::1"), "", settings={"nodeGroups": [GROUP]}).decide()
    assert (decision.verdict, "add the network" in decision.hint) == ("wait", False)


def test_with_the_handshake_off_a_renewal_that_could_not_be_tried_says_so():
    decision, _ = Shape(
        node("w1", IP), "", {IP: Inconclusive("not from here")}, settings=ONLY_RENEWALS, others=(kubelet_ca("CA"),)
    ).decide()
    assert "its current certificate was not read, as not from here" in decision.message
