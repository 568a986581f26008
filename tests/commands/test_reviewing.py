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
def test_a_certificate_for_an_address_that_is_sans_of_others_is_flagged_while_it_is_valid(cli, save, own_node, heir):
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


GROUPS = {"nodeGroups": [{"name": "g", "nodes": ["w*"], "networks": ["192.0.2.0/24"]}]}


@pytest.mark.parametrize(("has_newer", "status"), [(True, 0), (False, 1)])
def test_an_exchange_of_leases_is_listed_and_counts_only_while_the_old_certificate_is_served(
    cli, save, has_newer, status
):
    swapped = [make.node("w1", "192.0.2.2"), make.node("w2", "192.0.2.1")]
    old = [issued("w1", "192.0.2.1", days=1), issued("w2", "192.0.2.2", days=1)]
    new = [make.settled(make.serving(f"w{n}", f"192.0.2.{3 - n}"), "Approved") for n in (1, 2)] * has_newer
    result = cli("audit", "--all", "-f", save(swapped + old + new), "--config", save(GROUPS, "config.yaml"))
    text = " ".join(result.out.split())
    assert result.status == status
    assert text.count("is valid until") == 2
    assert "would have refused" not in text


def test_a_second_name_for_one_host_is_flagged_although_its_node_exists(cli, save):
    joins = [make.settled(make.bootstrap(name, age=age), "Approved", age=age) for name, age in (("a", 90), ("b", 60))]
    dump = save([make.machine("m", "a", "b", age=100), make.node("a", age=80), make.node("b", age=50), *joins])
    result = cli("audit", "--all", "-f", dump, "-o", "json")
    assert (result.status, [(i["node"], i["reason"]) for i in json.loads(result.out)["items"]]) == (
        1,
        [("b", "HostTaken")],
    )


def test_an_approval_that_is_dated_back_still_holds_its_host(cli, save):
    first = make.settled(make.bootstrap("a", age=30), "Approved", age=9999)
    result = cli("audit", "-f", save([make.machine("m", "a", "b", age=100), first, make.bootstrap("b")]), "-o", "json")
    assert [item["reason"] for item in json.loads(result.out)["items"]] == ["HostTaken"]
