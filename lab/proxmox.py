"""fakepve, a third party's simulator of Proxmox VE, in a thread. It is under the AGPL, and only tests run it."""

import asyncio
import threading
from collections.abc import Coroutine
from hashlib import sha256
from pathlib import Path
from typing import Any, Self

from fakepve import FakePve, FakeVm
from fakepve.certs import make_cert

from lab.objects import Json

USER = "approver@pve!read"
RIGHTS = ("VM.Audit", "Pool.Audit", "VM.GuestAgent.Audit")


class Cluster:
    def __init__(self, folder: Path) -> None:
        self.pve = FakePve(port=0)
        self._certificate, self._key, der = make_cert(str(folder), hosts=[self.pve.host])
        self.thumbprint = sha256(der).hexdigest()
        self.token_file = folder / "proxmox-token"
        self._loop = asyncio.new_event_loop()
        self.rotate_token("secret-of-the-token")
        self.grant_only(*RIGHTS)

    def __enter__(self) -> Self:
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self._loop.call_soon_threadsafe(self._loop.stop)

    def _run(self, work: Coroutine[Any, Any, None]) -> None:
        asyncio.run_coroutine_threadsafe(work, self._loop).result()

    def start(self) -> None:
        self._run(self.pve.start(self._certificate, self._key))

    def restart_with(self, certificate: Path, key: Path) -> None:
        self.stop()
        self._certificate, self._key = str(certificate), str(key)
        self.start()

    def stop(self) -> None:
        self._run(self.pve.stop())

    def rotate_token(self, secret: str) -> None:
        self.pve.apitokens[USER] = secret
        self.token_file.write_text(f"{USER}={secret}\n")

    def grant_only(self, *rights: str) -> None:
        self.pve.acl = None
        self.pve.grant(USER, "/", *rights)

    def settings(self, **more: Any) -> Json:
        server = f"{self.pve.host}:{self.pve.port}"
        entry = {"server": server, "pool": "k8s", "tokenFile": str(self.token_file), "caFile": self._certificate}
        return entry | {"networks": ["10.0.0.0/8"]} | more

    def add(self, name: str, assigned: str = "", reported: str = "", config: Json | None = None, **more: Any) -> FakeVm:
        """Add a running VM in the pool, with an IP from cloud-init, one from its guest agent, or both."""
        config = {"ipconfig0": f"ip={assigned}/16,gw=10.0.0.254" if assigned else "ip=dhcp", "agent": "1"} | (
            config or {}
        )
        vm = self.pve.add_vm(
            100 + len(self.pve.vms), name, config=config, **{"status": "running", "pool": "k8s"} | more
        )
        if reported:
            vm.agent = {"interfaces": [{"name": "eth0", "ip-addresses": [{"ip-address": reported}]}]}
        return vm
