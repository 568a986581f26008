# One install in a Cluster API management cluster, for all its workload clusters. See docs/fleet.md.
fleet:
  enabled: true
  namespaces: [team-a, team-b]
  guard: Audit  # Deny, once `csr-approver audit --all --all-clusters` would have held none of your nodes.
config:
  machines:
    - api: cluster.x-k8s.io
      bindTokens: true
