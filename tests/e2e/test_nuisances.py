"""Odd objects, junk, idle clients and a log that nobody reads."""

import fcntl
import json
import os
import socket
import subprocess
from contextlib import suppress
from itertools import chain

import pytest
import urllib3

from lab import pki
from lab.api import CSRS, in_parallel, path_of, verdict_of
from lab.objects import Objects
from lab.processes import COMMAND, free_port, isolated_environment, wait_for

make = Objects()


def test_a_node_with_a_heartbeat_in_the_year_zero_harms_no_other_and_holds_its_name(api, start, live):
    api.add(*make.joined("odd"), doomed := make.node("doomed"), *make.joined("w1"))
    daemon = start()
    condition = {"type": "Ready", "status": "True", "lastHeartbeatTime": "0000-03-01T00:00:00Z"}
    api.patch(make.node("odd"), {"status": {"conditions": [condition]}}, "/status")
    api.delete(doomed)
    daemon.reaches("mapi_max_pending_csr", 102)
    api.add(renewal := make.renewal("doomed"), thief := make.bootstrap("odd"))
    daemon.decided(renewal, "wait", "NodeNotFound")
    daemon.stop()
    daemon = start()
    api.add(good := make.serving("w1", "w1"))
    daemon.decided(good, "approve")
    daemon.decided(thief, "wait", "NodeExists")
    assert live("audit").status == 1


@pytest.mark.parametrize("depth", [1500, 9993])
def test_objects_that_are_nested_thousands_deep_harm_no_other(plane, api, start, live, cli, save, depth):
    def add_deep(obj):
        fields = {"manager": "deep", "operation": "Update", "apiVersion": obj["apiVersion"], "fieldsType": "FieldsV1"}
        obj["metadata"]["managedFields"] = [fields | {"fieldsV1": "DEEP"}]
        return json.dumps(obj).replace('"DEEP"', '{"f:a":' * depth + "{}" + "}" * depth)

    daemon = start()
    odd = [make.bootstrap("odd"), make.node("odd"), make.machine("deep", "deep")]
    plane.plant(odd, encode=add_deep)
    api.add(*make.joined("w1"), csr := make.serving("w1", "w1"))
    daemon.decided(csr, "approve")
    daemon.decided(odd[0], "wait", "NodeExists")
    assert not daemon.lines("source unavailable")
    assert api.send("GET", CSRS).count(b'"f:a"') == depth
    start().decided(odd[0], "wait", "NodeExists")
    assert "NodeExists" in live("audit").out
    assert "NodeExists" in cli("audit", "-f", save("\n".join(map(add_deep, odd)), "dump.json")).out


def test_oversized_requests_are_judged_like_any_other(api, start):
    ips = [f"10.0.{n // 250}.{n % 250 + 1}" for n in range(600)]
    padded = [make.serving("w1", "192.0.2.9") for _ in range(15)]
    for csr in padded:
        csr["metadata"]["annotations"] = {"padding": "x" * 250_000}
    junk = [
        make.bootstrap("junk", pem=pki.request_pem(pki.node_subject("junk")) + b"\n" * 1_000_000) for _ in range(15)
    ]
    api.add(*make.joined("w1"), wide := make.serving("w1", *ips))
    in_parallel(api.create, padded + junk)
    daemon = start(settings={"policy": {"deny": False}})
    daemon.reaches("csr_approver_pending_csrs", 31)
    api.patch(make.machine("w1"), {"status": make.machine("w1", "w1", "192.0.2.9", *ips, link="w1")["status"]})
    assert daemon.decided(wide, "approve")["sans"] == ips
    daemon.decided(padded[0], "approve")
    assert api.get(path_of(padded[0]))["metadata"]["annotations"] == padded[0]["metadata"]["annotations"]


def test_idle_clients_starve_no_probe_scrape_or_approval(api, start, stack):
    daemon = start(program=("sh", "-c", 'ulimit -n 256; exec "$@"', "-", *COMMAND, "run"))
    for port in (daemon.health_port, daemon.metrics_port) * 300:
        stack.enter_context(socket.create_connection(("127.0.0.1", port), 5)).send(b"GET /")
    api.add(*make.joined("w1"), csr := make.serving("w1", "w1"))
    daemon.decided(csr, "approve")
    assert (daemon.probe("/healthz"), daemon.metric("csr_approver_leader")) == (200, 1)
    assert len(os.listdir(f"/proc/{daemon.child.pid}/task")) < 10  # noqa: PTH208


def test_a_log_that_nobody_reads_fails_the_health_check_and_loses_no_approval(plane, api, stack):
    port, (reader, writer) = free_port(), os.pipe()
    fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096)
    flags = ("--kubeconfig", plane.kubeconfig("approver"), "--metrics-bind-address=0", "--workers=8")
    command = [*COMMAND, "run", *flags, f"--health-probe-bind-address=127.0.0.1:{port}"]
    child = stack.enter_context(subprocess.Popen(command, stderr=writer, env=isolated_environment()))
    stack.callback(child.kill)
    os.close(writer)

    def health():
        with suppress(urllib3.exceptions.HTTPError):
            return urllib3.request("GET", f"http://127.0.0.1:{port}/healthz", retries=False).status

    plane.plant([*make.joined("w1"), *(make.serving("w1", "w1") for _ in range(60))])
    wait_for(lambda: health() == 503, "failing the health check")
    before_reading = api.items(CSRS)
    api.add(make.serving("w1", "w1"))
    in_the_pipe = os.read(reader, 4096).decode()
    written = sum(verdict_of(csr) is not None for csr in before_reading)
    assert 0 < written <= in_the_pipe.count('"approve"') + 8
    lines = map(json.loads, chain(in_the_pipe.splitlines(), stack.enter_context(os.fdopen(reader))))
    approvals = (line["csr"] for line in lines if line.get("verdict") == "approve")
    assert {next(approvals) for _ in range(61)} == {
        csr["metadata"]["name"] for csr in api.items(CSRS) if verdict_of(csr)
    }
    wait_for(lambda: health() == 200, "recovering")
