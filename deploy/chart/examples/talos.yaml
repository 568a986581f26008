# Talos, whose kubelets are proved by handshake. See docs/talos.md.
config:
  machines: []
  policy:
    # Talos publishes neither cluster-info nor kubeadm-config, so name the cluster's endpoint or virtual IP here.
    apiServerAddresses: [192.0.2.5]
