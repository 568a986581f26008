"""What to tell the operator of a request that waits."""
