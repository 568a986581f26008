"""vSphere VMs. `vms` reads their properties; `session` and `client` call vCenter and load pyvmomi."""
