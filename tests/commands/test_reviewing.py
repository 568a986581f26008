"""`audit --all` on certificates that outlive their node."""

import json
from base64 import b64encode

import pytest

from lab import pki
from lab.objects import Objects

make = Objects()


def issued(node, *sans, days):
    csr = make.settled(make.serving(node, *sans, age=60), "Approved")
    csr["status"]["certificate"] = b64encode(pki.issue(pki.authority(), node, sans, days).pem.encode()).decode()
    return csr


@pytest.mark.parametrize("own_node", [[], [make.node("old", "192.0.2.9")]], ids=["gone", "moved"])
@pytest.mark.parametrize(
    "heir", [make.node("new", "192.0.2.1"), make.machine("new", "new", "192.0.2.1")], ids=["Node", "host"]
)
def test_a_certificate_for_an_address_that_is_now_anothers_is_flagged_while_it_is_valid(cli, save, own_node, heir):
    def flagged(days):
        dump = save([*own_node, heir, issued("old", "old", "192.0.2.1", days=days)])
        return json.loads(cli("audit", "--all", "-f", dump, "-o", "json").out)["items"]

    (item,) = flagged(days=1)
    assert (item["node"], item["reason"], "192.0.2.1, which now belongs to" in item["message"]) == (
        "old",
        "AddressConflict",
        True,
    )
    assert flagged(days=-1) == []


def test_with_nothing_left_to_check_it_points_to_certificates(cli, save):
    assert "`csr-approver certificates`" in " ".join(cli("audit", "--all", "-f", save([])).out.split())
