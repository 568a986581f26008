"""Hetzner Cloud servers. `settings` has the settings; `client` calls the API and loads hcloud."""
