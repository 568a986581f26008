"""What the daemon and the audit share, so that they cannot disagree."""
