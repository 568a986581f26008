"""The audit of a large dump, against only parsing it and verifying its signatures."""

import json
import sys
import tempfile
import time
from pathlib import Path

from lab.bench import big_cluster
from lab.bench.results import Results, spread
from lab.daemon import run_command
from lab.processes import COMMAND

NODES = 5000
_FLOOR = """
import base64, json, sys
from cryptography import x509
for item in json.load(open(sys.argv[1]))["items"]:
    if item["kind"] == "CertificateSigningRequest":
        assert x509.load_pem_x509_csr(base64.b64decode(item["spec"]["request"])).is_signature_valid
"""


def _seconds(*command: str | Path) -> float:
    started = time.perf_counter()
    run_command(program=command).check_returncode()
    return time.perf_counter() - started


def measure(results: Results, rounds: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        dump, items = Path(folder, "dump.json"), [*big_cluster.hosts(NODES), *big_cluster.requests(NODES, NODES)]
        dump.write_text(json.dumps({"apiVersion": "v1", "items": items, "kind": "List"}, indent=4))
        commands = (sys.executable, "-c", _FLOOR, dump), (*COMMAND, "audit", "-o", "json", "-f", dump)
        floors, audits = zip(*([_seconds(*command) for command in commands] for _ in range(rounds)), strict=True)
    results.note("Parsing a dump of 5,000 nodes and verifying its signatures", spread(floors))
    results.note("Auditing it", spread(audits))
    results.compare("The audit against that floor", audits, floors, 3)
