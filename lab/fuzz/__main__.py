import subprocess
import sys
import tempfile
from pathlib import Path

import click

from lab.processes import isolated_environment

_READERS = ("request", "dump", "settings")


@click.command()
@click.argument("readers", nargs=-1, type=click.Choice(_READERS))
@click.option("--seconds", type=click.IntRange(1), default=120, show_default=True, help="For each reader.")
def main(readers: tuple[str, ...], seconds: int) -> None:
    """Fuzz the given readers, or all. Exits with 1 on a finding, whose input is kept in build/fuzz."""
    (findings := Path("build/fuzz")).mkdir(parents=True, exist_ok=True)
    failed = False
    for reader in readers or _READERS:
        # A process each, since libFuzzer ends the one that it runs in.
        with tempfile.TemporaryDirectory() as folder:
            flags = [f"-max_total_time={seconds}", "-timeout=10", f"-artifact_prefix={findings}/{reader}-"]
            command = [sys.executable, "-m", "lab.fuzz.driver", reader, folder, *flags, "-print_final_stats=1"]
            done = subprocess.run(command, env=isolated_environment(), capture_output=True, text=True, errors="replace")
        if done.returncode:
            failed = True
            print(f"{reader}: a finding.\n{done.stdout[-6000:]}{done.stderr[-600:]}", flush=True)
        else:
            runs = done.stderr.partition("number_of_executed_units:")[2].split()[0]
            print(f"{reader}: nothing found in {int(runs):,} inputs.", flush=True)
    sys.exit(failed)


if __name__ == "__main__":
    main()
