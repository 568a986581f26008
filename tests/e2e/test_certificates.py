"""`certificates`, the background checks and the `issued` line."""

import json
import re
import subprocess
from base64 import b64decode

import pytest
from cryptography import x509

from lab import alerts, kubelet, objects, pki, tools
from lab.api import path_of
from lab.daemon import Daemon, run_command, save_settings
from lab.kubelet import NODE_IP, SECOND_IP, served_certificate
from lab.objects import Objects
from lab.plane import ControlPlane
from lab.processes import free_port, wait_for
from lab.servers import tls_server
from tests.world import ROOT

make = Objects()
HERE = "127.0.0.1"


@pytest.fixture
def serve(plane, stack, tmp_path):
    """Add a Node whose kubelet port presents a certificate, or with None says what it is told to."""

    def serve(name, pair, *addresses, **more):
        port = stack.enter_context(tls_server(pair and pair.save(tmp_path / name), **more))
        plane.api.add(make.node(name, HERE, name, *addresses, port=port))
        return pair

    return serve


def test_every_status_worst_first_and_an_odd_server_costs_only_its_row(plane, api, serve, live):
    def issue(name, *sans, ca=plane.ca, **more):
        return pki.issue(ca, name, [name, HERE, *sans], **more)

    valid = serve("valid", issue("valid"))
    serve("self", pki.self_signed("self"))
    serve("untrusted", issue("untrusted", ca=pki.authority("another")))
    serve("wrong", pki.issue(plane.ca, "x\x1b[2J\nValid", ["a\x1b[2Jb"]))
    serve("foreign", issue("foreign", "192.0.2.7"))
    serve("expired", issue("expired", days=-1))
    serve("missing", issue("missing"), "192.0.2.7")
    serve("expiring", issue("expiring", days=0.5))
    serve("huge", issue("huge", *(f"name-{n}.example" for n in range(10_000))))
    serve("rubbish", None, answer=b"HTTP/1.1 200 OK\r\n\r\n")
    serve("stalled", None)
    api.add(make.node("forbidden", "169.254.1.1"))

    result = live("certificates", "-o", "json")
    items = json.loads(result.out)["items"]
    assert [(item["node"], item["status"]) for item in items] == [
        ("self", "SelfSigned"),
        ("untrusted", "Untrusted"),
        ("wrong", "WrongNode"),
        ("foreign", "ForeignAddress"),
        ("expired", "Expired"),
        ("missing", "MissingAddress"),
        ("expiring", "Expiring"),
        *((name, "Unreachable") for name in ("forbidden", "huge", "rubbish", "stalled")),
        ("valid", "Valid"),
    ]
    assert (items[-1]["serial"], items[-1]["sans"]) == (f"{valid.certificate.serial_number:x}", ["valid", HERE])
    assert re.fullmatch("CN=lab-ca/[0-9a-f]{8}", items[-1]["issuer"])
    assert items[-1]["notAfter"] == objects.timestamp(valid.certificate.not_valid_after_utc.timestamp())
    assert (result.status, "Trusting the cluster's own CA" in result.err, "kubectl exec" in result.err) == (
        1,
        True,
        False,
    )
    assert all(line.isprintable() for line in live("certificates", "--node", "wrong", "-o", "wide").out.split("\n"))
    assert live("certificates", "--node", "val*").status == 0


def test_the_kubelet_ca_is_trusted_in_place_of_the_clusters(api, serve, live):
    serve("w1", pki.issue(own := pki.authority("kubelets"), "w1", ["w1", HERE]))
    api.add(objects.kubelet_ca(own.pem))
    result = live("certificates")
    assert (result.status, "Trusting kubeletCA" in result.err) == (0, True)


def test_a_computer_that_reaches_no_node_is_told_so_once(api, live):
    api.add(*(make.node(f"w{n}", HERE, port=free_port()) for n in range(5)))
    result = live("certificates")
    assert (result.status, (result.out + result.err).count("kubectl exec"), "Hint" in result.out) == (1, 1, False)


def test_the_daemon_counts_them_and_follows_a_change(plane, api, serve, start, cli):
    good = serve("good", pki.issue(plane.ca, "good", ["good", HERE]))
    serve("self", pki.self_signed("self"))
    daemon = start("--certificate-interval", "1s")
    for status in ("Valid", "SelfSigned"):
        daemon.reaches("csr_approver_kubelet_certificates", 1, status=status)
    expiry = daemon.metric("csr_approver_kubelet_certificate_expiry_timestamp_seconds", node="good")
    assert expiry == good.certificate.not_valid_after_utc.timestamp()

    api.delete(make.node("self"))
    api.patch(
        changed := make.node("good", HERE, "192.0.2.9"),
        {"status": {"addresses": changed["status"]["addresses"]}},
        "/status",
    )
    assert daemon.logged("certificate", node="good")["status"] == "MissingAddress"
    assert daemon.metric("csr_approver_kubelet_certificates") == 1
    assert "dials no node" in run_command("run", "--fleet", "--certificate-interval=1h").stderr


def test_each_certificate_has_one_issued_line_and_the_manuals_query_finds_it(plane, api, start, stack, tmp_path):
    api.add(*make.joined("w1", "192.0.2.1"))
    replicas = start(), start("--dry-run")
    api.add(ours := make.serving("w1", "w1"), theirs := make.bootstrap("stranger"))
    api.approve(theirs)
    replicas[0].decided(ours, "approve")
    assert replicas[0].lines("issued") == []

    stack.enter_context(plane.signer())
    for csr, node, kind in ((ours, "w1", "serving"), (theirs, "stranger", "bootstrap")):
        line, stored = replicas[0].logged("issued", csr=csr["metadata"]["name"]), api.get(path_of(csr))
        certificate = x509.load_pem_x509_certificate(b64decode(stored["status"]["certificate"]))
        assert (line["uid"], line["node"], line["kind"]) == (stored["metadata"]["uid"], node, kind)
        assert int(line["serial"], 16) == certificate.serial_number
        assert line["not_after"] == objects.timestamp(certificate.not_valid_after_utc.timestamp())
        replicas[1].logged("issued", csr=csr["metadata"]["name"])
    assert replicas[0].logged("issued", node="w1")["key_sha256"] == replicas[0].decided(ours, "approve")["key_sha256"]
    api.patch(ours, {"metadata": {"labels": {"touched": "again"}}})
    api.add(last := make.bootstrap("localhost"))
    replicas[0].decided(last, "deny")
    assert len(replicas[0].lines("issued")) == 2

    (query,) = re.findall(r"^jq .*?shipped.log$", (ROOT / "docs/monitoring.md").read_text(), re.MULTILINE | re.DOTALL)
    (tmp_path / "shipped.log").write_text("not JSON\n" + "".join(replica.output() for replica in replicas))

    def nodes_in(month):
        path = {"PATH": str(tools.find("jq").parent)}
        table = subprocess.check_output(query.replace("2026-01", month), shell=True, cwd=tmp_path, env=path, text=True)
        return sorted(row.split("\t")[1] for row in table.splitlines())

    assert (nodes_in(line["time"][:7]), nodes_in("1999-12")) == (["stranger", "w1"], [])


@pytest.mark.sandboxed
def test_real_kubelets_are_valid_and_self_signed(stack, tmp_path):
    plane = stack.enter_context(ControlPlane(crds=()))
    hosts = [{"name": "signed", "addresses": [NODE_IP]}, {"name": "default", "addresses": [SECOND_IP]}]
    flags = ("--kubeconfig", plane.kubeconfig("approver"), "--config", save_settings(tmp_path, {"hosts": hosts}))
    plane.signer()
    daemon = stack.enter_context(Daemon(tmp_path / "daemon.log", *flags))
    stack.enter_context(kubelet.running(plane, "signed", tmp_path / "signed"))
    stack.enter_context(kubelet.running(plane, "default", tmp_path / "default", ip=SECOND_IP, serverTLSBootstrap=False))
    wait_for(lambda: served_certificate(plane, "signed") and plane.api.exists("/api/v1/nodes/default"), "both kubelets")

    items = json.loads(run_command("certificates", "-o", "json", *flags).stdout)["items"]
    assert [(item["node"], item["status"]) for item in items] == [("default", "SelfSigned"), ("signed", "Valid")]
    assert items[1]["serial"] == daemon.logged("issued", kind="serving")["serial"]
    explained = run_command("explain", "node/default", *flags)
    assert explained.returncode == 1
    assert "self-signed" in explained.stdout
    assert "serverTLSBootstrap" in explained.stdout


@pytest.mark.sandboxed
def test_a_real_kubelet_whose_certificate_has_expired_is_counted_as_having_none(stack, tmp_path):
    plane = stack.enter_context(ControlPlane(crds=()))
    plane.signer()
    # This entry lets the node join and has none of its IPs, so the kubelet cannot renew.
    flags = (
        "--kubeconfig",
        plane.kubeconfig("approver"),
        "--config",
        save_settings(tmp_path, {"hosts": [{"name": "w1"}]}),
    )
    daemon = stack.enter_context(Daemon(tmp_path / "daemon.log", *flags, "--certificate-interval=1s")).ready()
    (folder := tmp_path / "w1/pki").mkdir(parents=True)
    short = pki.issue(plane.ca, "w1", ["w1", NODE_IP], days=40 / 86400)
    (folder / "kubelet-server-current.pem").write_text(
        "".join(file.read_text() for file in short.save(folder / "short"))
    )
    stack.enter_context(kubelet.running(plane, "w1", tmp_path / "w1"))
    daemon.logged("certificate", node="w1", status="Expiring")
    daemon.logged("certificate", node="w1", status="NoCertificate")
    assert daemon.metric("csr_approver_kubelet_certificates", status="NoCertificate") == 1
    assert "CSRApproverCertificateNotRenewed" in alerts.would_fire(daemon.metrics(), tmp_path)
    (item,) = json.loads(run_command("certificates", "-o", "json", *flags).stdout)["items"]
    assert item["status"] == "NoCertificate"
