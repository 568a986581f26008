"""Start csr-approver by forking a process that has imported it already, which saves a second of processor each time.

The child is a process of its own that runs the real `main`, so it can be signalled, measured and killed as usual.
"""

import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from multiprocessing import get_context
from pathlib import Path

_FORKING = get_context("forkserver")
_FORKING.set_forkserver_preload(["lab.forking", "lab.preloaded"])


def _run(arguments: list[str], env: dict[str, str], streams: list[str], folder: str) -> None:
    from approver.cli.main import main

    for descriptor, path in enumerate(streams):
        os.dup2(os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT if descriptor else os.O_RDONLY), descriptor)
    sys.stdin = open(0)  # noqa: SIM115 - multiprocessing has closed the first
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    sys.argv = ["csr-approver", *arguments]
    main()


class Forked:
    """Has the part of Popen that the lab uses. `streams` are the files for standard input, output and error."""

    def __init__(
        self,
        arguments: Sequence[str | Path],
        env: Mapping[str, str],
        streams: Sequence[str | Path],
        cwd: str | Path = ".",
    ) -> None:
        plain = (list(map(str, arguments)), dict(env), list(map(str, streams)), str(cwd))
        self._process = _FORKING.Process(target=_run, args=plain, daemon=True)
        self._process.start()
        self.pid = self._process.pid or 0

    @property
    def returncode(self) -> int | None:
        return self._process.exitcode

    def poll(self) -> int | None:
        return self._process.exitcode

    def send_signal(self, how: signal.Signals) -> None:
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, how)

    def wait(self, timeout: float | None = None) -> int:
        self._process.join(timeout)
        if self._process.exitcode is None:
            self._process.kill()
            raise subprocess.TimeoutExpired("csr-approver", timeout or 0)
        return self._process.exitcode
