"""Whose address is it? Properties over generated clusters, each judged by what the generator put in."""

import re
from collections import Counter
from functools import cache

import pytest

from tests.generated import IPS, NAMES, generate, judged

# One worker runs them all, as they share the judged clusters.
pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("owners")]
SEEDS = range(250)


@cache
def outcomes():
    found = []
    for cluster in map(generate, SEEDS):
        world = cluster.world()
        found += [(cluster, world, name, sans, judged(world, name, sans)) for name, sans in cluster.requests()]
    return found


def approvals():
    return [outcome for outcome in outcomes() if outcome[-1].verdict == "approve"]


def control_plane(cluster):
    return set(cluster.listed) & ({"cp1"} if "controlPlaneNodes" in cluster.settings["policy"] else cluster.labelled)


def api_addresses(cluster):
    """With no control-plane node and no group, a firm proof beats the endpoints."""
    endpoints_count = "nodeGroups" in cluster.settings or control_plane(cluster)
    return cluster.declared | (cluster.endpoints if endpoints_count else set())


def test_no_weak_proof_gives_a_worker_an_endpoint_of_the_api_server():
    for cluster, _, name, sans, decision in approvals():
        for ip in cluster.endpoints.intersection(sans) if name not in control_plane(cluster) else ():
            assert is_firm(cluster, decision, name, ip), (cluster, name, ip)


def is_in_own_record(cluster, name, san):
    source, values = cluster.firm[name]
    is_lease = source == "admitted" and "nodeGroups" in cluster.settings and san.startswith("192.0.2.")
    return san in values and not is_lease and source not in ("none", "link")


def is_firm(cluster, decision, name, san):
    sources = {evidence.source for evidence in decision.evidence if evidence.value == san}
    answers = (ips for asked, ips in cluster.dns.items() if asked == name or asked.startswith(f"{name}."))
    by_dns = decision.reason == "DNSVerified" and cluster.settings["dns"]["resolve"] and any(san in a for a in answers)
    by_lease = "nodeGroups" in cluster.settings and san.startswith("192.0.2.")
    kinds = ("Machine ", "static host ", *["admitted host "] * (not by_lease))
    by_name = any(source.startswith("VM ") for source in sources) and san == name
    return by_dns or by_name or any(source.startswith(kinds) and not source.endswith(")") for source in sources)


def floats(decision, san):
    return any(e.value == san and e.source.startswith(("policy.floating", "EgressIP")) for e in decision.evidence)


def test_the_clusters_reach_every_proof_and_every_veto():
    reasons = Counter(decision.reason for *_, decision in approvals())
    assert min(reasons[r] for r in ("HostVerified", "GroupVerified", "DNSVerified", "CertificateRenewed")) > 20
    assert reasons["HandshakeVerified"] > 20
    messages = [decision.message for *_, decision in outcomes() if decision.reason == "AddressConflict"]
    for owner in ("the API server", "Machine", "VM", "admitted host", "Node", "the nodes that"):
        assert sum(f"belongs to {owner}" in message for message in messages) > 10


def test_no_worker_gets_an_api_servers_address_unless_its_own_host_lists_it_firmly():
    excepted = 0
    for cluster, _, name, sans, decision in approvals():
        for san in api_addresses(cluster).intersection(sans) if name not in control_plane(cluster) else ():
            # Two entries that share a name are one host, whose values are then those of both.
            is_own = is_in_own_record(cluster, name, san) or ", " in decision.hosts[0]
            assert (is_own, is_firm(cluster, decision, name, san)) == (True, True), (cluster, name, san)
            excepted += 1
    assert excepted > 10


def test_no_weak_proof_gives_an_ip_that_another_live_node_lists():
    weak = 0
    for cluster, _, name, sans, decision in approvals():
        live = (cluster.listed.keys() - cluster.silent | control_plane(cluster)) - {name}
        for ip in (san for san in sans if san in IPS and not floats(decision, san)):
            if not is_firm(cluster, decision, name, ip):
                assert [other for other in live if ip in cluster.listed[other]] == [], (cluster, name, ip)
                weak += 1
    assert weak > 200


def test_adding_a_san_to_a_request_that_a_veto_holds_never_gets_it_approved():
    vetoed = [outcome for outcome in outcomes() if outcome[-1].reason == "AddressConflict"][::4]
    assert len(vetoed) > 500
    for cluster, world, name, sans, _ in vetoed:
        for more in ([*IPS[:5]], IPS[:1], IPS[5:], [name]):
            decision = judged(world, name, tuple(dict.fromkeys((*sans, *more))))
            # The node's own name can bring a DNS answer, which is a firm proof where there was only a weak one.
            is_firm_now = more == [name] and decision.reason == "DNSVerified" and cluster.settings["dns"]["resolve"]
            assert decision.verdict != "approve" or is_firm_now, (cluster, name, sans, more)


def test_no_address_that_a_neighbour_lists_holds_up_a_firm_proof():
    firm = [
        (cluster, name, sans)
        for cluster, _, name, sans, decision in approvals()
        if all(is_firm(cluster, decision, name, san) or floats(decision, san) or san == name for san in sans)
    ]
    assert len(firm) > 500
    for cluster, name, sans in firm[::3]:
        greedy = {other: own if other == name else (*own, *IPS, *NAMES) for other, own in cluster.listed.items()}
        assert judged(cluster.world(listed=greedy), name, sans).verdict == "approve", (cluster, name, sans)


@pytest.mark.parametrize("section", ["hosts", "policy"])
def test_every_fix_passes_the_vetoes_and_gives_no_worker_an_api_servers_address(section):
    fixes = [
        outcome for outcome in outcomes() if outcome[-1].fix and section == next(iter(outcome[-1].fix.settings), "")
    ]
    assert len(fixes) > 10
    for cluster, _, name, sans, decision in fixes[:: 1 + len(fixes) // 300]:
        added, own = decision.fix.settings[section], cluster.settings[section]
        if section == "hosts":
            merged = [entry for entry in own if entry["name"] != name] + added
        else:
            merged = own | added | {key: own[key] + added[key] for key in own.keys() & added.keys()}
        before, after = cluster.world(), cluster.world(**{section: merged})
        fixed = judged(after, name, sans)
        # Turning the handshake back on is advised before any kubelet has been asked, and this one may not answer.
        is_unanswered = added == {"verifyByHandshake": True} and fixed.reason in ("NoHost", "UnknownAddress")
        assert fixed.verdict == "approve" or is_unanswered, (cluster, name, sans, fixed.message)
        for value in api_addresses(cluster) if name not in control_plane(cluster) else ():
            verdicts = [judged(world, name, (value,)).verdict for world in (before, after)]
            was_its_own = is_in_own_record(cluster, name, value)
            assert verdicts != ["wait", "approve"] or was_its_own, (cluster, name, sans, value)


def test_no_message_or_hint_has_a_hole_where_a_value_was_empty():
    texts = {text for *_, decision in outcomes() for f in decision.findings for text in (f.message, f.hint)}
    assert len(texts) > 1000
    assert [text for text in texts if not text or re.search(r" is none|None|  |\(\)|\.\.| \.(?!\w)|^ | $", text)] == []


def test_a_handshake_proves_only_the_nodes_own_name_and_ips_that_it_lists():
    for cluster, _, name, sans, decision in approvals():
        if decision.reason == "HandshakeVerified":
            is_own_certificate = cluster.certificate.common_name == f"system:node:{name}"
            renewed = cluster.certificate.sans if is_own_certificate else ()
            new = {san for san in sans if not floats(decision, san)}.difference(renewed, cluster.firm[name][1])
            assert new <= set(cluster.listed[name]) & {name, *IPS}, (cluster, name, sans)
