"""The commands that only read: audit, explain, forecast, snapshot and doctor."""
