# A workload cluster whose Machines are in a management cluster. The Secret holds a kubeconfig for that one,
# whose user may list and watch Machines in the namespace. A cluster that manages itself needs no Secret.
config:
  machines:
    - api: cluster.x-k8s.io
      namespace: fleet
      clusterName: prod
managementKubeconfig:
  secret: management-kubeconfig
