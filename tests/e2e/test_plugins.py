import json
import shutil
import subprocess
import sys

import pytest

from lab.objects import Objects
from tests.world import ROOT

make = Objects()
FAULTS = {
    "raises": "def hosts(self): raise KeyError('hunter2')",
    "hangs": "def hosts(self): __import__('time').sleep(999)",
    "exits": "def hosts(self): raise SystemExit",
    "rubbish": "def hosts(self): return [{'names': ['w1']}]",
    "broken": "import no_such_module",
}


def test_the_example_is_installed_and_a_node_joins_on_its_word(api, start, live, cli, tmp_path):
    shutil.copytree(ROOT / "examples/plugin", tmp_path / "source")
    offline = ("--no-index", "--no-build-isolation", "--target", tmp_path / "site")
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", *offline, tmp_path / "source"], check=True)
    servers = [{"name": "w1", "ips": ["192.0.2.1"], "state": "active"}, {"name": "w2", "ips": [], "state": "sold"}]
    (tmp_path / "cmdb.json").write_text(json.dumps(servers))
    settings, env = {"plugins": {"cmdb": [{"url": f"file://{tmp_path}/cmdb.json"}]}}, {"PYTHONPATH": f"{tmp_path}/site"}
    api.add(good := make.bootstrap("w1"), sold := make.bootstrap("w2"))
    (tmp_path / "snapshot").write_text(live("snapshot", settings=settings, env=env).out)
    assert "1 approve, 1 wait" in cli("audit", "-f", tmp_path / "snapshot").out
    daemon = start(settings=settings, env=env)
    assert "cmdb host w1" in daemon.decided(good, "approve")["message"]
    daemon.decided(sold, "wait", "NoHost")


@pytest.fixture
def faulty(save, tmp_path):
    for name, body in FAULTS.items():
        save(f"from approver.sources.plugins import Plugin\nclass P(Plugin):\n    {body}\n", f"site/{name}.py")
    save("Metadata-Version: 2.1\nName: faulty\nVersion: 1\n", "site/faulty-1.dist-info/METADATA")
    lines = "".join(f"{name} = {name}:P\n" for name in FAULTS)
    save(f"[csr_approver.sources]\n{lines}", "site/faulty-1.dist-info/entry_points.txt")
    return {"PYTHONPATH": f"{tmp_path}/site"}


def test_a_faulty_plug_in_is_only_unavailable(api, start, faulty):
    names = [*FAULTS, "missing"]
    daemon = start(settings={"plugins": {name: [{}] for name in names}, "policy": {"denyAfter": "1s"}}, env=faulty)
    api.add(*make.joined("w1"), known := make.serving("w1", "w1"), unknown := make.bootstrap("w2"))
    daemon.decided(known, "approve")
    for name in names:
        daemon.logged("source unavailable", source=f"plugin/{name}/0")
    assert (api.verdict(unknown), "hunter2" in daemon.output(), daemon.stop()) == (None, False, 0)


def test_a_plug_in_that_the_settings_do_not_name_is_not_loaded(live, faulty):
    result = live("audit", env=faulty | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert (result.status, "no_such_module" in result.err) == (0, False)


@pytest.mark.parametrize(("name", "shown"), [("raises", "KeyError: 'hunter2'"), ("broken", "no_such_module")])
def test_a_plug_ins_traceback_is_shown_on_request_and_hosts_fails_without_it(live, faulty, name, shown):
    settings = {"plugins": {name: [{}]}}
    quiet = live("hosts", settings=settings, env=faulty)
    assert (quiet.status, shown in quiet.err) == (1, False)
    assert shown in live("hosts", settings=settings, env=faulty | {"CSR_APPROVER_TRACEBACK": "1"}).err
