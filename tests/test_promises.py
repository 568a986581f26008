"""Today's code against what each release offered and wrote. `make promise` adds a release."""

import json

import pytest

from approver.settings import loading
from lab.promises.inside import names, parameters
from lab.promises.offers import offered, plant_story
from tests.world import ROOT

RELEASES = sorted(folder for folder in (ROOT / "fixtures/releases").iterdir() if folder.is_dir())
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


def test_every_command_flag_field_metric_alert_and_value_is_still_offered(plane):
    plant_story(plane)
    promised = {line for release in RELEASES for line in (release / "offers.txt").read_text().splitlines()}
    assert len(promised) > 500
    assert sorted(promised - offered(ROOT, plane)) == []


@each_release
def test_every_exported_name_is_there_and_takes_the_same_arguments(release):
    broken = []
    for name, old in json.loads((release / "names.json").read_text()).items():
        try:
            new = parameters(name)
        except (AttributeError, ImportError):
            broken.append(name)
            continue
        in_order = [one for one in old or () if not one.startswith("*")]
        if old and (
            new[: len(in_order)] != in_order or {one.strip("*") for one in old} - {one.strip("*") for one in new}
        ):
            broken.append(f"{name}{old} is now {new}")
    assert broken == []


def test_a_later_release_would_promise_all_that_these_did_and_no_new_helper():
    promised = {name for release in RELEASES for name in json.loads((release / "names.json").read_text())}
    today = names()
    assert [name for name in promised if name not in today and "." not in name.partition(":")[2]] == []
    assert ("approver.model.keys:node" in today, "approver.model.keys:revoked" in today) == (True, False)


@each_release
def test_its_settings_open_and_mean_the_same(release):
    for sample in json.loads((release / "settings.json").read_text()):
        assert holds(loading.validate(sample["written"], "stored").as_document(), sample["written"])
        typed = loading.parse_document(sample["typed"], "typed")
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
    assert ("2 approve, 0 wait" in result.out, "Warning" in result.err) == (True, False)
