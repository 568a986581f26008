"""Hetzner Cloud servers. `entry` has the settings; `client` calls the API and loads hcloud."""

from approver.sources.hetzner.entry import Hetzner

__all__ = ["Hetzner"]
