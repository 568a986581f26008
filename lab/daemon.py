"""Run the product as its users do: as a process."""

import json
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import urllib3
from prometheus_client.parser import text_string_to_metric_families

from lab.forking import Forked
from lab.objects import Json
from lab.processes import COMMAND, Process, can_fork, free_port, isolated_environment


def run_command(
    *arguments: str | Path,
    env: Mapping[str, str] | None = None,
    program: Sequence[str | Path] = COMMAND,
    **more: Any,
) -> subprocess.CompletedProcess[str]:
    environment = isolated_environment() | dict(env or {})
    if more.keys() - {"cwd", "input"} or tuple(program) != COMMAND or not can_fork(program, env):
        return subprocess.run(
            [*program, *arguments], env=environment, capture_output=True, text=True, timeout=200, **more
        )
    with tempfile.TemporaryDirectory() as folder:
        typed, out, err = (Path(folder, name) for name in ("in", "out", "err"))
        typed.write_text(more.get("input") or "")
        status = Forked(arguments, environment, (typed, out, err), more.get("cwd", ".")).wait(200)
        return subprocess.CompletedProcess(arguments, status, out.read_text(), err.read_text())


def save_settings(folder: Path, settings: Json) -> Path:
    path = folder / "config.yaml"
    path.write_text(json.dumps(settings))
    return path


class Daemon(Process):
    """Its two addresses are given by variables, so that any command line can be tried as it stands."""

    def __init__(
        self,
        log: Path,
        *arguments: str | Path,
        env: Mapping[str, str] | None = None,
        program: Sequence[str | Path] = (*COMMAND, "run"),
    ) -> None:
        self.health_port, self.metrics_port = free_port(), free_port()
        addresses = {
            "CSR_APPROVER_HEALTH_PROBE_BIND_ADDRESS": f"127.0.0.1:{self.health_port}",
            "CSR_APPROVER_METRICS_BIND_ADDRESS": f"127.0.0.1:{self.metrics_port}",
        }
        super().__init__([*program, *arguments], log, addresses | dict(env or {}))

    def ready(self) -> Self:
        self.wait_until(lambda: self.probe("/readyz") == 200, "being ready")
        return self

    def probe(self, path: str) -> int | None:
        try:
            return urllib3.request("GET", f"http://127.0.0.1:{self.health_port}{path}", retries=False).status
        except urllib3.exceptions.HTTPError:
            return None

    def lines(self, event: str, **fields: Any) -> list[Json]:
        whole = (json.loads(line) for line in self.output().split("\n")[:-1] if line.startswith("{"))
        return [line for line in whole if line["event"] == event and fields.items() <= line.items()]

    def logged(self, event: str, **fields: Any) -> Json:
        return self.wait_until(lambda: self.lines(event, **fields), f"logging {event} {fields}")[-1]

    def decided(self, csr: Json, verdict: str, reason: str = "") -> Json:
        """Wait for the log line. That of an approval or denial comes after its write."""
        return self.logged(
            "decision", csr=csr["metadata"]["name"], verdict=verdict, **({"reason": reason} if reason else {})
        )

    def metrics(self) -> str:
        return urllib3.request("GET", f"http://127.0.0.1:{self.metrics_port}/metrics", timeout=60).data.decode()

    def series(self, name: str, **labels: str) -> list[float]:
        samples = (sample for family in text_string_to_metric_families(self.metrics()) for sample in family.samples)
        return [sample.value for sample in samples if sample.name == name and labels.items() <= sample.labels.items()]

    def metric(self, name: str, **labels: str) -> float:
        return sum(self.series(name, **labels))

    def reaches(self, name: str, value: float, **labels: str) -> bool:
        return self.wait_until(lambda: self.metric(name, **labels) == value, f"{name}{labels} reaching {value}")
