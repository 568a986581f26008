# One install in a Cluster API management cluster, for all its workload clusters. See docs/fleet.md.
fleet:
  enabled: true
  namespaces: [team-a, team-b]
  # guard: Deny  # Lets only csr-approver approve. By default, each cluster gets the head start.
config:
  machines:
    - api: cluster.x-k8s.io
      bindTokens: true
