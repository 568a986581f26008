"""`run --fleet`: a reconciler for each Cluster of a management cluster, all on the one event loop."""
