"""Today's code against what users stored with each release. `make promise` adds a release."""

import json
from base64 import b64decode

import pytest

from approver.kube import guard, revoked
from approver.model.inventory import Revocation
from approver.sections.reading import parse_document
from approver.settings import loading
from lab.promises import GROUP, SETTINGS
from tests.world import ROOT, World, make

RELEASES = sorted(folder for folder in (ROOT / "fixtures/releases").iterdir() if folder.is_dir())
POLICY = "ValidatingAdmissionPolicy"
FIRST = ({"ca53204"}, {"ca53204", "c3063df"}, {"c3063df"}, {"ec4f4a9"})
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


def holds(new, old):
    """Say whether all that `old` says is in `new` too."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def without_presets(written, typed):
    """Leave out the expressions that a preset filled in. A preset follows its system, and is corrected with it."""
    entries = zip(written.get("resources", ()), (typed or {}).get("resources", ()), strict=True)
    expressions = {"names", "ips", "started", "inService"}
    kept = [{key: value for key, value in old.items() if key in own or key not in expressions} for old, own in entries]
    return written | ({"resources": kept} if kept else {})


@each_release
def test_its_settings_open_and_mean_the_same(release):
    for sample in json.loads((release / "settings.json").read_text()):
        assert holds(loading.validate(sample["written"], "stored").as_document(), sample["written"])
        typed = parse_document(sample["typed"], "typed")
        assert holds(loading.validate(typed, "typed").as_document(), without_presets(sample["written"], typed))


@each_release
def test_its_snapshot_gives_the_same_verdicts(release, cli):
    then = json.loads((release / "audit.json").read_text())
    now = json.loads(cli("audit", "-o", "json", "-f", release / "snapshot.json").out)
    lasting = ("name", "kind", "node", "requester", "created", "state", "verdict", "reason", "evidence")
    assert holds(now, then | {"items": [{key: item[key] for key in lasting} for item in then["items"]]})


@each_release
def test_its_host_list_vouches_for_the_nodes_that_it_was_drafted_from(release, cli, save):
    config = save({"machines": [], "hostsFile": str(release / "hosts.yaml")}, "config.yaml")
    result = cli("forecast", "-f", release / "snapshot.json", "--config", config)
    assert "2 approve, 0 wait" in result.out
    assert "Warning" not in result.err


def stored(kind, name=""):
    """Yield each release that wrote such objects, with them."""
    for release in RELEASES:
        objects = json.loads((release / "objects.json").read_text())
        if found := [obj for obj in objects if obj["kind"] == kind and name in obj["metadata"]["name"]]:
            yield pytest.param(found, id=release.name)


def test_every_format_is_kept_from_the_release_that_brought_it():
    formats = (("ConfigMap",), ("Secret",), (POLICY, "fleet"), (POLICY, "revoked"))
    assert [{kept.id for kept in stored(*of)} >= first for of, first in zip(formats, FIRST, strict=True)] == [True] * 4


@pytest.mark.parametrize("config_maps", list(stored("ConfigMap")))
def test_its_admitted_hosts_vouch(config_maps):
    world = World(config_maps, make.node("metal-1"), **SETTINGS)
    assert world.outcome(make.serving("metal-1", "192.0.2.51")) == "approve HostVerified"


@pytest.mark.parametrize("secrets", list(stored("Secret")))
def test_its_tokens_admit_only_what_they_are_bound_to(secrets):
    for secret in secrets:
        groups = b64decode(secret["data"]["auth-extra-groups"]).decode().split(",")
        world, user = World(nodeGroups=[GROUP]), ("system:bootstrap:abcdef", "system:bootstrappers", *groups)
        admitted = [
            n for n in ("metal-2", "edge-1", "x") if world.decide(make.bootstrap_as(n, *user)).verdict == "approve"
        ]
        assert admitted == (["edge-1"] if groups[-1].endswith(":edge") else ["metal-2"])


@pytest.mark.parametrize("policies", list(stored(POLICY, "fleet")))
def test_its_guard_in_a_workload_cluster_is_known_for_ours(policies):
    assert guard.allowed_by(policies[0]) == (("fleet", "other"), guard.ADMINISTRATORS)


@pytest.mark.parametrize("policies", list(stored(POLICY, "revoked")))
def test_its_revoked_list_keeps_who_and_why(policies):
    (revocation,) = revoked.read(policies[0]).values()
    assert revocation == Revocation("metal-3", revocation.at, "admin", "stolen")
