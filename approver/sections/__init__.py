"""What settings are made of. Sources build their sections from these, and `settings` puts them all together."""
