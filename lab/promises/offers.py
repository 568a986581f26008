"""List what the code in a folder offers to programs, each as one line of text."""

import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml
from prometheus_client.parser import text_string_to_metric_families

from lab import story
from lab.daemon import Daemon, run_command
from lab.objects import Objects
from lab.plane import ControlPlane

_PYTHON = (sys.executable, "-P")


def run_in(source: Path, *arguments: str | Path, **more: Any) -> subprocess.CompletedProcess[str]:
    return run_command(*arguments, program=_PYTHON, env={"PYTHONPATH": str(source)}, **more)


def ask_inside(source: Path, question: str, given: Any = None) -> str:
    done = run_in(source, Path(__file__).with_name("inside.py"), question, input=json.dumps(given))
    if done.returncode:
        raise RuntimeError(done.stderr)
    return done.stdout


def paths_in(value: Any, path: str = "") -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from paths_in(item, f"{path}[]")
    for key, item in value.items() if isinstance(value, dict) else ():
        yield f"{path}.{key}"
        yield from paths_in(item, f"{path}.{key}")


def _reports(source: Path) -> Iterator[str]:
    for command in (["audit"], ["forecast"], ["explain", "csr-bn6cg"], ["explain", "no-such"]):
        done = run_in(source, "-m", "approver", *command, "-o", "json", "-f", story.DUMP)
        yield f"exit {' '.join(command)} {done.returncode}"
        yield from (f"json {command[0]} {path}" for path in paths_in(json.loads(done.stdout or "{}")))


def _deployment(source: Path) -> Iterator[str]:
    yield from (f"value {path}" for path in paths_in(yaml.safe_load((source / "deploy/chart/values.yaml").read_text())))
    for rule in yaml.safe_load((source / "deploy/prometheus-rules.yaml").read_text())["groups"][0]["rules"]:
        yield f"alert {rule['alert']} {rule['labels']['severity']}"


def _daemon(source: Path, plane: ControlPlane) -> Iterator[str]:
    flags = ("--kubeconfig", plane.kubeconfig("approver"), "--leader-elect", "--leader-elect-resource-namespace=other")
    program, env = (*_PYTHON, "-m", "approver", "run"), {"PYTHONPATH": str(source)}
    with Daemon(plane.folder / "promises.log", *flags, env=env, program=program) as daemon:
        daemon.ready().reaches("csr_approver_stuck_nodes", 3)
        for verdict in ("approve", "wait", "deny"):
            daemon.logged("decision", verdict=verdict)
        daemon.wait_until(lambda: daemon.series("csr_approver_nodes_at_risk"), "the forecast")
        for line in map(json.loads, daemon.output().splitlines()):
            yield from (f"log {line['event']}: {key}" for key in line)
        for family in text_string_to_metric_families(daemon.metrics()):
            yield from (
                f"metric {one.name} {family.type} {','.join(sorted(one.labels))}".strip() for one in family.samples
            )


def plant_story(plane: ControlPlane) -> None:
    plane.plant(story.cluster(Objects()))


def offered(source: Path, plane: ControlPlane) -> set[str]:
    """The control plane must hold the story's cluster, whose requests this settles."""
    return {*json.loads(ask_inside(source, "offers")), *_reports(source), *_deployment(source), *_daemon(source, plane)}
