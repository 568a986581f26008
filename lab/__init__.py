"""Real components on loopback, for the tests, the demo and the benchmark. Not part of the wheel."""
