"""Start programs, wait for them, and end exactly those that were started."""

import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from socketserver import BaseServer
from typing import Self, TypeVar

from lab.forking import Forked

T = TypeVar("T")
COMMAND = (sys.executable, "-m", "approver")
_reserved: list[socket.socket] = []


def free_port() -> int:
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    port: int = holder.getsockname()[1]
    # Linux lets a server listen on a port that we hold like this, and gives it to nobody else meanwhile.
    if sys.platform == "linux":
        _reserved.append(holder)
        if len(_reserved) > 200:
            _reserved.pop(0).close()
    else:
        holder.close()
    return port


def wait_for(check: Callable[[], T | None], what: str, timeout: float = 60, step: float = 0.05) -> T:
    """Return the first true result of a check."""
    deadline = time.monotonic() + timeout
    while not (result := check()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout}s for {what}")
        time.sleep(step)
    return result


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def isolated_environment() -> dict[str, str]:
    """Return our environment without whatever could point a program at a real cluster, cloud or proxy."""
    foreign = ("AWS_", "CSR_APPROVER_", "KUBERNETES_", "HELM_", "METRICS_", "PROVIDER_")
    kept = {k: v for k, v in os.environ.items() if not k.startswith(foreign) and not k.lower().endswith("_proxy")}
    return kept | {
        "KUBECONFIG": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }


def can_fork(command: Sequence[str | Path], env: Mapping[str, str] | None) -> bool:
    """Python reads its own variables only as it starts."""
    return tuple(command[: len(COMMAND)]) == COMMAND and not any(name.startswith("PYTHON") for name in env or ())


class Process:
    def __init__(self, command: Sequence[str | Path], log: Path, env: Mapping[str, str] | None = None) -> None:
        self.log, environment = log, isolated_environment() | dict(env or {})
        self.child: Forked | subprocess.Popen[bytes]
        with log.open("ab") as output:
            if can_fork(command, env):
                self.child = Forked(command[len(COMMAND) :], environment, (os.devnull, log, log))
            else:
                streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
                self.child = subprocess.Popen(command, env=environment, **streams)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop(signal.SIGKILL)

    def output(self) -> str:
        return self.log.read_text(errors="replace")

    def wait_until(self, check: Callable[[], T | None], what: str, timeout: float = 90) -> T:
        """Wait for a sign of life, and fail with the end of the log if none can come."""

        def alive_and_checked() -> T | None:
            gone = self.child.poll() is not None
            result = check()
            if gone and not result:
                raise TimeoutError(f"exited with {self.child.returncode} before {what}")
            return result

        try:
            return wait_for(alive_and_checked, what, timeout)
        except TimeoutError as error:
            raise TimeoutError(f"{self.log.stem} {error}:\n{self.output()[-3000:]}") from None

    def stop(self, how: signal.Signals = signal.SIGTERM) -> int:
        self.child.send_signal(how)
        return self.child.wait(30)

    def memory_mb(self, field: str = "VmHWM") -> float:
        """Return peak memory, or with VmRSS the present."""
        status = Path(f"/proc/{self.child.pid}/status").read_text()
        return int(status.partition(f"{field}:")[2].split()[0]) * 1024 / 1e6

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.child.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


class InThread(BaseServer):
    """Mixed into a socket server, which then serves for as long as its context lasts."""

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()
