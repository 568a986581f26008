"""govmomi's vCenter simulator, with a certificate of its own."""

import ssl
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pyVim.connect import SmartConnect
from pyVim.task import WaitForTask
from pyVmomi import vim

from lab import pki, tools
from lab.objects import Json
from lab.processes import Process, free_port, is_listening

USERNAME, PASSWORD = "approver@vsphere.local", "lab-vcenter-password"


class Simulator(Process):
    def __init__(self, folder: Path, vms: int = 4, port: int = 0) -> None:
        """Starting it again in the same folder and on the same port is a restart that forgets every session."""
        self.port = port or free_port()
        self.folder = folder
        if not (folder / "vcenter.crt").exists():
            ca = pki.authority("vcenter-ca")
            ca.save(folder / "vcenter-ca")
            pki.issue(ca, "vcenter", ["127.0.0.1"]).save(folder / "vcenter")
            (folder / "username").write_text(f"{USERNAME}\n")
            (folder / "password").write_text(f"{PASSWORD}\n")
        flags = {"l": f"127.0.0.1:{self.port}", "username": USERNAME, "password": PASSWORD, "vm": vms // 2}
        flags |= {"tlscert": folder / "vcenter.crt", "tlskey": folder / "vcenter.key"}
        super().__init__([tools.find("vcsim"), *(f"-{k}={v}" for k, v in flags.items())], folder / "vcsim.log")
        self.wait_until(lambda: is_listening(self.port), "listening", timeout=300)
        context = ssl.create_default_context(cafile=folder / "vcenter-ca.crt")
        session = SmartConnect(host="127.0.0.1", port=self.port, user=USERNAME, pwd=PASSWORD, sslContext=context)
        self.content = session.RetrieveContent()
        self.vm_folder = self.content.searchIndex.FindByInventoryPath("DC0/vm")
        self.vms = list(self.vm_folder.childEntity)

    def settings(self, **changes: Any) -> Json:
        entry = {
            "server": f"127.0.0.1:{self.port}",
            "folders": ["/DC0/vm"],
            "networks": ["192.0.2.0/24"],
            "usernameFile": str(self.folder / "username"),
            "passwordFile": str(self.folder / "password"),
            "caFile": str(self.folder / "vcenter-ca.crt"),
        }
        return {key: value for key, value in (entry | changes).items() if value is not None}

    def boot(self, number: int, name: str, ip: str, hostname: str = "", **config: Any) -> Any:
        """Make one of the VMs look as if it had just started."""
        facts = {
            "guest.ipAddress": ip,
            "guest.hostName": hostname or name,
            "runtime.bootTime": datetime.now(UTC),
        }
        extra = [vim.option.OptionValue(key=f"SET.{key}", value=value) for key, value in facts.items()]
        WaitForTask(self.vms[number].ReconfigVM_Task(vim.vm.ConfigSpec(name=name, extraConfig=extra, **config)))
        return self.vms[number]

    def other_sessions(self) -> list[str]:
        manager = self.content.sessionManager
        return [session.key for session in manager.sessionList if session.key != manager.currentSession.key]
