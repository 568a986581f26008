"""vSphere VMs. `vms` reads their properties; `session` and `client` call vCenter and load pyvmomi."""

from approver.sources.vsphere.entry import VSphere

__all__ = ["VSphere"]
