import resource
import subprocess
import sys
from collections.abc import Callable
from functools import partial

import click

from lab import kubelet, offline
from lab.bench import (
    admitted,
    audit,
    certificates,
    clouds,
    fleet,
    flood,
    groups,
    handover,
    handshakes,
    joins,
    nuisances,
    revoked,
    scale,
    speed,
)
from lab.bench.results import Results

_FEW_ROUNDS = 3
"""For the parts whose targets are no ratios."""


def _in_sandbox(part: str, measure: Callable[[Results, int], None], results: Results, rounds: int) -> None:
    if kubelet.in_sandbox():
        measure(results, rounds)
        return
    kubelet.check_available()
    if subprocess.run([*kubelet.SANDBOX, sys.executable, "-m", "lab.bench", part, f"--rounds={rounds}"]).returncode:
        results.missed.append(f"a target of the part `{part}`")


def _parts(other: str | None) -> dict[str, Callable[[Results, int], None]]:
    return {
        "speed": partial(speed.measure, other=other),
        "workers": speed.measure_workers,
        "scale": scale.measure,
        "groups": groups.measure,
        "shared": scale.measure_shared,
        "audit": audit.measure,
        "certificates": certificates.measure,
        "revoked": revoked.measure,
        "nuisances": nuisances.measure,
        "handshakes": partial(_in_sandbox, "handshakes", handshakes.measure),
        "dead-zone": partial(_in_sandbox, "dead-zone", handshakes.measure_dead_zone),
        "worst": partial(_in_sandbox, "worst", fleet.measure_worst),
        "clouds": lambda results, _: clouds.measure(results, _FEW_ROUNDS),
        "handover": lambda results, _: handover.measure(results, _FEW_ROUNDS),
        "good-joins": lambda results, _: joins.measure_good(results),
        "bad-joins": lambda results, _: joins.measure_bad(results),
        "finished": lambda results, _: scale.measure_finished(results),
        "flood": lambda results, _: flood.measure(results),
        "large": lambda results, _: flood.measure_large(results),
        "fleet": lambda results, _: fleet.measure(results),
        "many": lambda results, _: fleet.measure_many(results),
        "admitted": lambda results, _: admitted.measure(results),
    }


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(list(_parts(None))))
@click.option("--rounds", type=click.IntRange(3), default=9, show_default=True, help="Turns of floor and approver.")
@click.option("--other", metavar="COMMAND", help="Another approver, for `speed`. It gets $KUBECONFIG and {kubeconfig}.")
def main(parts: tuple[str, ...], rounds: int, other: str | None) -> None:
    """Measure the given parts, or all. Exits with 1 if a target is missed."""
    if not offline.is_offline():
        subprocess.run([sys.executable, "-m", "lab.tools"], check=True)
        offline.leave_the_network()
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    results, measures = Results(), _parts(other)
    for part in parts or measures:
        measures[part](results, rounds)
    print(f"\nMissed: {'; '.join(results.missed)}." if results.missed else "\nEvery target was met.")
    sys.exit(bool(results.missed))


if __name__ == "__main__":
    main()
