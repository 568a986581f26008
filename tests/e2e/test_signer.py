from base64 import b64decode

from cryptography import x509

from approver.kube.csr import read_request
from approver.model.names import normalise
from lab import pki
from lab.api import RefusedError, path_of
from lab.objects import Objects
from tests.encodings import APPROVED, ODD

make = Objects()


def test_whatever_we_approve_is_signed_as_we_judged_it(plane, api, start):
    daemon, filed = start(), {}
    api.add(*make.joined("w1", "192.0.2.1", "2001:db8::1"))
    for case, (pem, _) in ODD.items():
        try:
            filed[case] = api.create(make.serving("w1", pem=pem))
        except RefusedError:
            continue
    assert {"plain", "hidden first block", "Microsoft's, then PKCS#9", "two CNs"} <= filed.keys()

    with plane.signer() as signer:
        for case, csr in filed.items():
            reason = ODD[case][1]
            daemon.decided(csr, "approve" if reason == APPROVED else "deny", reason)
            if reason != APPROVED:
                continue
            issued = signer.wait_until(lambda csr=csr: api.get(path_of(csr))["status"].get("certificate"), case)
            certificate, judged = x509.load_pem_x509_certificate(b64decode(issued)), read_request(csr).content
            subject = [(field.rfc4514_attribute_name, field.value) for field in certificate.subject]
            sans = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
            assert sorted(subject) == sorted(judged.subject), case
            assert {normalise(str(san.value)) for san in sans} == set(judged.sans), case
            assert not certificate.extensions.get_extension_for_class(x509.BasicConstraints).value.ca


def test_a_nodes_identity_from_the_general_client_signer_is_reported_as_a_bypass(plane, api, start, live, stack):
    signer = {"signerName": "kubernetes.io/kube-apiserver-client"}
    node_pem, ovn = pki.request_pem(pki.node_subject("w1")), x509.Name.from_rfc4514_string("CN=system:ovn-node:w1")
    requests = [make.renewal("w1", pem=pem, **signer) for pem in (pki.request_pem(ovn), node_pem, b"x\n" + node_pem)]
    daemon = start()
    with plane.signer():
        for csr in requests:
            api.add(csr)
            api.approve(csr)
        daemon.reaches("csr_approver_foreign_approvals_total", 2, reason="OtherSigner")
    reported = {(line["csr"], line["node"]) for line in daemon.lines("settled")}
    assert reported == {(csr["metadata"]["name"], "w1") for csr in requests[1:]}
    assert "2 approved, although we would have refused" in live("audit", "--all").out
    named = " ".join(live("doctor", "-v", user="admin").out.split()).partition("any identity: ")[2].split(", ")
    assert (named[0], "auditor" in named) == ("approver", False)
