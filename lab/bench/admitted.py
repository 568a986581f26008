"""Joins from a long list of admitted hosts."""

from pathlib import Path

import yaml

from lab import objects
from lab.api import CSRS
from lab.bench import released, timing
from lab.bench.big_cluster import ip_of, make, name_of
from lab.bench.results import Results
from lab.plane import ControlPlane

HOSTS, JOINS = 5000, 50
_PARSES_EACH_TIME = "ca53204"


def _processor_seconds(plane: ControlPlane, source: Path) -> float:
    with timing.ours(plane, settings={"hostsConfigMap": "other/hosts"}, source=source) as daemon:
        before = daemon.cpu_seconds()
        timing.one_by_one(plane.api, [make.bootstrap(name_of(number)) for number in range(JOINS)])
        spent = daemon.cpu_seconds() - before
    plane.api.send("DELETE", CSRS)
    return spent


def measure(results: Results) -> None:
    recorded = {"admittedBy": "kubernetes-admin", "admittedAt": make.ago(60)}
    hosts = [{"name": name_of(number), "addresses": [ip_of(number)], **recorded} for number in range(HOSTS)]
    with ControlPlane() as plane, released.checked_out(_PARSES_EACH_TIME) as old:
        plane.api.add(objects.plain("v1", "ConfigMap", "hosts", "other", data={"hosts.yaml": yaml.dump(hosts)}))
        then, now = _processor_seconds(plane, old), _processor_seconds(plane, released.ROOT)
    results.note(
        f"Processor time for 50 joins from 5,000 hosts, and in {_PARSES_EACH_TIME}", f"{now:.2f} and {then:.2f} s"
    )
    results.check(f"The same, against {_PARSES_EACH_TIME}", now / then, 0.1, "times")
