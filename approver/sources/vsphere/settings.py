"""The `vsphere` settings, and the source that they describe."""

from collections.abc import Iterable
from typing import Annotated

from pydantic import Field

from approver.kube.fields import Json
from approver.model.inventory import Family, Role
from approver.model.sources import GuestPlatform, Source
from approver.sections.values import File, Network, accepts_every_address, shaped
from approver.sources.servers import ServerEntry


class VSphere(ServerEntry):
    client = "approver.sources.vsphere.client:VCenter"
    guest_platform = GuestPlatform(Family.VSPHERE, "vsphere", "VSphereMachine")

    folders: tuple[Annotated[str, shaped(r"/.+", "/dc1/vm/prod")], ...] = Field(min_length=1)
    """Inventory paths, with their subfolders."""
    networks: tuple[Network, ...] = Field(min_length=1)
    """Guest-reported IPs count only inside these."""
    username_file: File
    password_file: File

    @property
    def source_name(self) -> str:
        return f"{Family.VSPHERE}/{self.server}{self.folders[0]}"

    @classmethod
    def example_for(cls, provider_id: str) -> Json | None:
        files = {"usernameFile": "/etc/vsphere/username", "passwordFile": "/etc/vsphere/password"}
        entry = {"server": "vcenter.example.com", "folders": ["/dc1/vm/prod"], "networks": ["192.0.2.0/24"], **files}
        return entry if provider_id.startswith("vsphere://") else None

    @property
    def source(self) -> Source:
        return Source(
            self.source_name,
            Family.VSPHERE,
            f"VMs in {' and '.join(self.folders)} on {self.server}",
            Role.INSTANCE,
            polled=True,
            guest_reported=True,
            networks=self.networks,
            networks_setting="vsphere.networks",
            reports_hostnames=True,
        )

    def warnings(self, key: str) -> Iterable[str]:
        return [*super().warnings(key), *accepts_every_address(f"{key}.networks", self.networks)]
