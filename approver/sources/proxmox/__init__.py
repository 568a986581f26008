"""Proxmox VE virtual machines. `entry` has the settings; `client` calls the API and loads proxmoxer."""

from approver.sources.proxmox.entry import Proxmox

__all__ = ["Proxmox"]
