# Hetzner Cloud. See docs/hetzner.md. First make the Secret, from a read-only token:
#   kubectl -n csr-approver create secret generic hetzner --from-file=token
config:
  machines: []
  hetzner:
    - labelSelector: cluster=prod
      tokenFile: /etc/hetzner/token
hetzner:
  credentialsSecret: hetzner
