from base64 import b64decode, b64encode

import pytest

from approver.kube.csr import read_request
from lab import pki
from tests.encodings import ODD
from tests.world import World, make


@pytest.mark.parametrize("case", ODD)
def test_odd_encodings(case):
    pem, reason = ODD[case]
    assert World(make.joined("w1", "192.0.2.1", "2001:db8::1")).decide(make.serving("w1", pem=pem)).reason == reason


def test_no_changed_byte_goes_unnoticed_or_crashes():
    lines = pki.request_pem(pki.node_subject("w1"), ["w1", "192.0.2.1"]).splitlines()
    der = b64decode(b"".join(lines[1:-1]))
    for position in range(len(der)):
        changed = der[:position] + bytes([der[position] ^ 0x10]) + der[position + 1 :]
        request = read_request(make.serving("w1", pem=b"\n".join([lines[0], b64encode(changed), lines[-1]])))
        assert (request.content, bool(request.defect)) == (None, True), position


def test_a_name_over_64_characters_is_ordinary():
    name = "a" * 60 + ".example"
    assert World(make.machine("m", name)).outcome(make.bootstrap(name)) == "approve HostVerified"
