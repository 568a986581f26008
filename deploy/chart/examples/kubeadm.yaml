# kubeadm with a list of hosts, able to start before the network plugin. See docs/installing.md.
config:
  machines: []
hosts:
  - name: control-1
    addresses: [192.0.2.10]
  - name: worker-1
    addresses: [192.0.2.11]
hostNetwork: true
apiServer: {host: 192.0.2.10, port: 6443}
healthPort: 9191
metrics: {port: 9192}
nodeSelector: {node-role.kubernetes.io/control-plane: ""}
replicas: 1  # With host networking, at most one for each node that may run it.
