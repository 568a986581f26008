"""Facts about the cluster that are not hosts: its Nodes, API Service, egress addresses and kubelet CA."""
