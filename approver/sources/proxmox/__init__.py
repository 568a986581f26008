"""Proxmox VE virtual machines. `settings` has the settings; `client` calls the API and loads proxmoxer."""
