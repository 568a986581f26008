import gc
import json
import os
import platform
import subprocess
import sys
from collections import namedtuple
from contextlib import ExitStack
from functools import cache
from uuid import uuid4

import pytest
import yaml
from hypothesis import HealthCheck, settings

from approver.cli.main import main
from approver.kube import pkcs10
from lab import cluster_api, hetzner, kubelet, objects, offline, records
from lab.daemon import Daemon, run_command, save_settings
from lab.ec2 import Moto
from lab.plane import ControlPlane
from lab.processes import isolated_environment
from lab.proxy import Proxy
from lab.tools import UnavailableError
from lab.vcenter import Simulator

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")
SERVERS = {"shared_plane", "shared_moto", "vcenter", "pve", "project"}
Result = namedtuple("Result", "status out err")


def pytest_configure(config):
    if not (offline.is_offline() or "not slow" in config.option.markexpr):
        subprocess.run([sys.executable, "-m", "lab.tools"], check=True)
        offline.leave_the_network()
    # Generated cases make millions of objects and hardly any cycles, so looking for those as often only costs time.
    gc.set_threshold(50_000)
    isolated = isolated_environment()
    os.environ.clear()
    os.environ.update(isolated)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark the tests that `make quick` leaves out, so that none can be forgotten, and put all in order."""
    for item in items:
        is_generated = getattr(item.obj, "is_hypothesis_test", False)
        if is_generated or item.path.parent.name in ("e2e", "deploy") or SERVERS & set(item.fixturenames):
            item.add_marker("slow")
        if item.path.parent.name == "policy":
            item.add_marker("policy")
    # The long tests start first, so that the short ones fill the gaps at the end.
    items.sort(key=lambda item: (not item.get_closest_marker("sandboxed"), item.path.parent.name != "e2e"))


def pytest_runtest_setup(item):
    if item.path.parent.name == "e2e" and not offline.is_offline():
        raise UnavailableError("the daemon dials kubelets, so it needs a network namespace, which this system refuses")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """A component that this platform lacks skips its tests, except in CI on x86-64, where nothing may skip."""
    report = yield
    if os.environ.get("CI") and platform.machine() == "x86_64":
        if report.skipped:
            report.outcome, report.longrepr = "failed", f"No test may skip in CI: {report.longrepr}"
    elif call.excinfo and call.excinfo.errisinstance(UnavailableError):
        report.outcome, report.longrepr = "skipped", (str(item.path), item.location[1], str(call.excinfo.value))
    return report


def pytest_pyfunc_call(pyfuncitem):
    """Run a test that is marked `sandboxed` in a new pytest, inside namespaces of its own."""
    if kubelet.in_sandbox() or not pyfuncitem.get_closest_marker("sandboxed"):
        return None
    kubelet.check_available()
    command = [*kubelet.SANDBOX, sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", pyfuncitem.nodeid]
    done = subprocess.run(command, capture_output=True, text=True, cwd=pyfuncitem.config.rootpath)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "1 passed" in done.stdout
    return True


@pytest.fixture(scope="session")
def shared_plane():
    with ControlPlane(objects.MACHINE_CRDS + objects.EGRESS_CRDS + records.CRDS + cluster_api.CRDS) as plane:
        yield plane


@pytest.fixture
def plane(shared_plane):
    shared_plane.clear()
    return shared_plane


@pytest.fixture
def api(plane):
    return plane.api


@pytest.fixture
def proxy(plane):
    with Proxy(plane.port, plane.ca_file) as proxy:
        yield proxy


@pytest.fixture
def decoding_once(monkeypatch):
    """Generated cases read the same requests again and again, and checking a signature is a quarter of their time."""
    monkeypatch.setattr(pkcs10, "decode", cache(pkcs10.decode))


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def start(plane, stack, tmp_path):
    """Start a daemon under the lab's `approver` role, which is no administrator's."""
    started = []

    def start(*arguments, settings=None, via=None, user="approver", ready=True, **more):
        flags = ["--kubeconfig", plane.kubeconfig(user, via.url if via else "")]
        if settings is not None:
            flags += ["--config", save_settings(tmp_path, settings)]
        started.append(stack.enter_context(Daemon(tmp_path / f"daemon-{len(started)}.log", *flags, *arguments, **more)))
        return started[-1].ready() if ready else started[-1]

    yield start
    for daemon in started:
        print(daemon.output()[-4000:])
        assert "Traceback" not in daemon.output()


@pytest.fixture
def live(plane, tmp_path):
    """Run a command against the control plane, by default with only get and list."""

    def live(*arguments, settings=None, user="auditor", via=None, **more):
        flags = ["--config", save_settings(tmp_path, settings)] if settings is not None else []
        done = run_command(*arguments, "--kubeconfig", plane.kubeconfig(user, via.url if via else ""), *flags, **more)
        return Result(done.returncode, done.stdout, done.stderr)

    return live


@pytest.fixture
def cli(capsys, monkeypatch):
    """Run a command in this process, which is far quicker than starting one."""

    def cli(*arguments):
        monkeypatch.setattr(sys, "argv", ["csr-approver", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        gc.enable()
        return Result(stop.value.code or 0, *capsys.readouterr())

    return cli


@pytest.fixture
def save(tmp_path):
    """Write text or bytes as they are, a list of objects as kubectl's List, and anything else as YAML or JSON."""

    def save(content, name="dump.yaml"):
        if isinstance(content, list):
            content = {"apiVersion": "v1", "items": content, "kind": "List"}
        if isinstance(content, dict):
            content = json.dumps(content) if name.endswith(".json") else yaml.dump(content)
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture(scope="session")
def shared_moto(tmp_path_factory):
    with Moto(tmp_path_factory.mktemp("moto")) as moto:
        yield moto


@pytest.fixture
def moto(shared_moto):
    shared_moto.reset()
    return shared_moto


@pytest.fixture
def vcenter(tmp_path):
    with Simulator(tmp_path) as simulator:
        yield simulator


@pytest.fixture
def project(tmp_path):
    with hetzner.Project(tmp_path) as project:
        yield project


@pytest.fixture
def pve(tmp_path):
    from lab import proxmox

    with proxmox.Cluster(tmp_path) as cluster:
        yield cluster


@pytest.fixture
def namespace(api):
    """Make a namespace that enforces the restricted profile, with a name that YAML would take for something else."""
    created = objects.plain("v1", "Namespace", f"9-odd-{uuid4().hex[:6]}")
    created["metadata"]["labels"] = {"pod-security.kubernetes.io/enforce": "restricted"}
    api.add(created)
    return created["metadata"]["name"]
