import json
from base64 import b64decode

import pytest

from approver.commands.snapshot import _without_keys
from lab import pki
from tests.world import ROOT, make


def test_a_version_1_snapshot_still_opens_whole(cli):
    result = cli("audit", "-o", "json", "-f", ROOT / "fixtures/snapshot-v1.json")
    found = {
        item["node"]: (item["reason"], item["evidence"][0]["source"].split()[0])
        for item in json.loads(result.out)["items"]
    }
    assert found == {
        "machine-1": ("HostVerified", "Machine"),
        "ip-10-0-0-5.us-east-2.compute.internal": ("HostVerified", "EC2"),
        "vm-1": ("HostVerified", "VM"),
        "metal-1": ("Recovered", "static"),
        "renewing-1": ("CertificateRenewed", "the"),
        "named-1.test": ("DNSVerified", "DNS"),
    }


def test_a_private_key_pasted_into_a_request_is_blanked(tmp_path):
    key = pki.authority().save(tmp_path / "pair")[1].read_bytes()
    csr = make.bootstrap("w1", pem=pki.request_pem(pki.node_subject("w1")) + key)
    kept = b64decode(_without_keys(csr["spec"]["request"]))
    assert (key.splitlines()[1] in kept, b"BEGIN EC PRIVATE KEY" in kept) == (False, True)


@pytest.mark.parametrize("time", [float("nan"), float("inf"), 1e300])
def test_a_number_that_is_no_time_is_named(cli, save, time):
    damaged = json.loads((ROOT / "fixtures/snapshot-v1.json").read_text()) | {"takenAt": time}
    assert "the snapshot is damaged at takenAt" in cli("audit", "-f", save(damaged, "snapshot.json")).err
