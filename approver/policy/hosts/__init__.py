"""Records merged into hosts, and who has an address."""
