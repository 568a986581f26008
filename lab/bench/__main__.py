import sys
from collections.abc import Callable

import click

from lab.bench import admitted, audit, clouds, fleet, flood, handover, scale, speed
from lab.bench.results import Results

_PARTS = ("speed", "scale", "finished", "shared", "flood", "large", "clouds", "fleet", "handover", "audit", "admitted")


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(_PARTS))
@click.option("--rounds", type=click.IntRange(3), default=5, show_default=True, help="Turns of floor and approver.")
@click.option("--other", metavar="COMMAND", help="Another approver, for `speed`. It gets $KUBECONFIG and {kubeconfig}.")
def main(parts: tuple[str, ...], rounds: int, other: str | None) -> None:
    """Measure the given parts, or all. Exits with 1 if a target is missed."""
    results = Results()
    measures: dict[str, Callable[[], None]] = {
        "speed": lambda: speed.measure(results, rounds, other),
        "scale": lambda: scale.measure(results, rounds),
        "finished": lambda: scale.measure_finished(results),
        "shared": lambda: scale.measure_shared(results),
        "large": lambda: flood.measure_large(results),
        "fleet": lambda: fleet.measure(results),
        "flood": lambda: flood.measure(results),
        "clouds": lambda: clouds.measure(results, rounds),
        "handover": lambda: handover.measure(results, rounds),
        "admitted": lambda: admitted.measure(results),
        "audit": lambda: audit.measure(results, rounds),
    }
    for part in parts or _PARTS:
        measures[part]()
    print(f"\nMissed: {'; '.join(results.missed)}." if results.missed else "\nEvery target was met.")
    sys.exit(bool(results.missed))


if __name__ == "__main__":
    main()
