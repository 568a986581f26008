"""The weaker proofs and egress addresses, with the daemon and servers that the test starts."""

import json

from lab import pki
from lab.objects import Objects, egress_ip, kubelet_ca, plain
from lab.servers import dns_server, tls_server

make = Objects()
ONLY_RENEWALS = {"policy": {"verifyByHandshake": False}}


def test_only_a_good_current_certificate_renews(api, start, live, cli, stack, tmp_path):
    ca, received = pki.authority(), []
    kubelets = {
        "good": (pki.issue(ca, "good", ["good"]), ""),
        "expired": (pki.issue(ca, "expired", ["expired"], days=-1), "certificate has expired"),
        "other-ca": (pki.issue(pki.authority("other"), "other-ca", ["other-ca"]), "does not verify against the CA"),
        "borrowed": (pki.issue(ca, "good", ["borrowed"]), "it is for system:node:good"),
        "added": (pki.issue(ca, "added", ["before"]), "it lacks added"),
        "silent": (None, "did not answer within 3s"),
    }
    for name, (pair, _) in kubelets.items():
        server = tls_server(pair.save(tmp_path / name), received) if pair else tls_server(None)
        api.add(make.node(name, "127.0.0.1", port=stack.enter_context(server)), make.serving(name, name, name=name))
    api.add(kubelet_ca(ca.pem))

    audit = json.loads(live("audit", "-o", "json", settings=ONLY_RENEWALS).out)
    for item in audit["items"]:
        assert item["reason"] == ("CertificateRenewed" if item["name"] == "good" else "NoHost")
        assert kubelets[item["name"]][1] in item["message"]
    live("snapshot", tmp_path / "snapshot.json", settings=ONLY_RENEWALS)
    assert json.loads(cli("audit", "-o", "json", "-f", tmp_path / "snapshot.json").out) == audit

    daemon = start(settings=ONLY_RENEWALS)
    daemon.logged("decision", csr="good", reason="CertificateRenewed")
    daemon.reaches("csr_approver_pending_csrs", 5, reason="NoHost")
    assert received == []


def test_a_rotated_ca_is_followed_in_the_config_map_and_in_a_file(api, start, stack, tmp_path):
    old, new = pki.authority("old"), pki.authority("new")
    port = stack.enter_context(tls_server(pki.issue(new, "w1", ["w1"]).save(tmp_path / "w1")))
    api.add(make.node("w1", "127.0.0.1", port=port), bundle := kubelet_ca(old.pem))
    (file := tmp_path / "ca.crt").write_text(old.pem)
    for settings, rotate in (
        ({}, lambda: api.patch(bundle, kubelet_ca(old.pem + new.pem))),
        ({"kubeletCA": {"file": str(file)}}, lambda: file.write_text(new.pem)),
    ):
        daemon = start(settings=settings | ONLY_RENEWALS)
        api.add(csr := make.serving("w1", "w1"))
        daemon.decided(csr, "wait", "NoHost")
        rotate()
        daemon.decided(csr, "approve", "CertificateRenewed")
        daemon.stop()


def test_dns_answers_and_time_outs(api, start, live, cli, stack, tmp_path):
    zone = {
        "good.test": ["192.0.2.1", "2001:db8::1"],
        "other.test": ["192.0.2.9"],
        "empty.test": [],
        "slow.test": "silent",
        "broken.test": "fail",
    }
    expected = dict.fromkeys(["other.test", "empty.test", "absent.test"], "UnknownAddress")
    expected |= {"good.test": "DNSVerified", "slow.test": "SourceUnavailable", "broken.test": "SourceUnavailable"}
    rules = {"namePattern": r"\w+\.test", "networks": ["192.0.2.0/24", "2001:db8::/32"]}
    settings = {"dns": rules | {"nameservers": [f"127.0.0.1:{stack.enter_context(dns_server(zone))}"]}}
    for name in expected:
        api.add(make.node(name), make.serving(name, name, "192.0.2.1", name=name))

    live("snapshot", tmp_path / "snapshot.json", settings=settings)
    recorded = json.loads(cli("audit", "-o", "json", "-f", tmp_path / "snapshot.json").out)
    assert {item["name"]: item["reason"] for item in recorded["items"]} == expected

    daemon = start(settings=settings)
    for name, reason in expected.items():
        daemon.logged("decision", csr=name, reason=reason)
    zone["slow.test"] = ["192.0.2.1"]
    daemon.logged("decision", csr="slow.test", reason="DNSVerified")


def test_an_egress_address_wakes_only_its_own_node(api, start):
    daemon = start()
    requests = [
        make.serving(name, name, ip) for name, ip in (("w1", "192.0.2.1"), ("w2", "192.0.2.1"), ("w2", "192.0.2.2"))
    ]
    api.add(*make.joined("w1"), *make.joined("w2"), *requests)
    daemon.reaches("csr_approver_pending_csrs", 3, reason="UnknownAddress")
    api.add(egress_ip("a", "w1", "192.0.2.1"))
    daemon.decided(requests[0], "approve")
    api.add(plain("network.openshift.io/v1", "HostSubnet", "w2", egressCIDRs=["192.0.2.2/31"]))
    daemon.decided(requests[2], "approve")
    assert api.verdict(requests[1]) is None


def test_kubelet_csr_approvers_regex_sees_the_san_as_written_and_one_address_family_is_enough(api, start, stack):
    port = stack.enter_context(dns_server({"node-1": ["192.0.2.1"]}, failing="AAAA"))
    rules = {"namePattern": ".*(?:^Node-).*", "networks": ["192.0.2.0/24"], "nameservers": [f"127.0.0.1:{port}"]}
    daemon = start("--provider-regex=^Node-", settings={"dns": rules})
    api.add(
        make.node("node-1"), *(requests := [make.serving("node-1", san, "192.0.2.1") for san in ("Node-1", "node-1")])
    )
    daemon.decided(requests[0], "approve", "DNSVerified")
    daemon.decided(requests[1], "wait", "UnknownAddress")
