"""Asking 1,000 kubelets for their certificates, of which 100 never answer. All are servers on loopback."""

import json
import time
from contextlib import ExitStack
from functools import partial

from lab import pki
from lab.bench import big_cluster, timing
from lab.bench.big_cluster import make
from lab.bench.results import Results
from lab.daemon import run_command
from lab.plane import ControlPlane
from lab.servers import tls_server

NODES, SILENT = 1000, 100


def measure(results: Results, rounds: int) -> None:
    with ExitStack() as stack:
        plane = stack.enter_context(ControlPlane())
        files = pki.issue(plane.ca, "any", ["any"]).save(plane.folder / "kubelet")
        answering, silent = stack.enter_context(tls_server(files)), stack.enter_context(tls_server(None))
        ports = (silent if number % (NODES // SILENT) == 0 else answering for number in range(NODES))
        plane.plant(make.node(big_cluster.name_of(n), "127.0.0.1", port=port) for n, port in enumerate(ports))
        plane.plant(obj for obj in big_cluster.hosts(NODES) if obj["kind"] == "Machine")

        started = time.perf_counter()
        done = run_command("certificates", "-o", "json", "--kubeconfig", plane.kubeconfig("auditor"))
        results.check("`certificates` on 1,000 kubelets, 100 of them silent", time.perf_counter() - started, 30, "s")
        summary = json.loads(done.stdout)["summary"]
        results.check("Kubelets that it misjudged as silent or not", abs(summary["Unreachable"] - SILENT), 0)

        def seconds(*flags: str) -> float:
            with timing.ours(plane, *flags, idle=not flags) as daemon:
                if flags:
                    daemon.logged("certificate", status="Unreachable")
                return timing.burst(plane.api, daemon, big_cluster.requests(timing.BURST, NODES)).seconds

        times = timing.in_turns({"off": seconds, "on": partial(seconds, "--certificate-interval=1m")}, rounds)
        results.compare("A burst with background checks every minute, against without", times["on"], times["off"], 1.1)
