"""How inventories are read. `follow` keeps them up to date for the daemon, and catches whatever a source raises."""
