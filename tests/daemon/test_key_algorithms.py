"""Every key that a kubelet can be set to use."""

from base64 import b64decode

import pytest
from cryptography.hazmat.primitives.asymmetric import ec, mldsa, rsa

from lab import der, pki
from tests.replicas import Replica
from tests.virtual import in_virtual_time
from tests.virtual_api import Server
from tests.world import NOW, World, make

KEYS = {
    "ECDSA-P384": lambda: ec.generate_private_key(ec.SECP384R1()),
    **{f"RSA-{bits}": lambda bits=bits: rsa.generate_private_key(65537, bits) for bits in (2048, 3072, 4096)},
    **{f"ML-DSA-{size}": getattr(mldsa, f"MLDSA{size}PrivateKey").generate for size in (44, 65, 87)},
}
ML_DSA_44, SLH_DSA = (bytes.fromhex(f"06096086480165030403{last}") for last in ("11", "14"))


def ml_dsa_request():
    pem = pki.request_pem(pki.node_subject("w1"), ["w1"], KEYS["ML-DSA-44"]())
    return b64decode(b"".join(pem.splitlines()[1:-1]))


@pytest.mark.parametrize("algorithm", KEYS)
@in_virtual_time
async def test_the_daemon_approves_a_join_and_a_serving_request(algorithm):
    key, server = KEYS[algorithm](), Server(make.joined("w1"), make.machine("new", "w2"))
    replica = await Replica(server).ready()
    join = make.bootstrap("w2", pem=pki.request_pem(pki.node_subject("w2"), key=key))
    server.add(join, serving := make.serving("w1", pem=pki.request_pem(pki.node_subject("w1"), ["w1"], key)))
    for csr in (join, serving):
        await replica.decided(csr, "approve", seconds=2)


def test_a_forged_ml_dsa_request_is_denied():
    forged = der.as_pem(ml_dsa_request().replace(b"\x82\x02w1", b"\x82\x02w2"))
    assert World(make.joined("w1")).outcome(make.serving("w1", pem=forged)) == "deny Malformed"


def test_an_algorithm_that_the_library_does_not_know_waits_for_good_and_says_so():
    csr = make.bootstrap("w1", pem=der.as_pem(ml_dsa_request().replace(ML_DSA_44, SLH_DSA)))
    decision = World(make.machine("m", "w1"), policy={"denyAfter": "1m"}).decide(csr, NOW + 86400)
    assert (decision.verdict, [finding.reason for finding in decision.findings]) == ("wait", ["SourceUnavailable"])
    assert (
        "cryptography library cannot verify a request that is signed with 2.16.840.1.101.3.4.3.20" in decision.message
    )
