"""Where evidence comes from. `interface` is what a source states, and `registry` lists the sources."""
