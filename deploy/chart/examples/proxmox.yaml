# Talos or kubeadm on Proxmox VE. See docs/proxmox.md. First make the Secret:
#   kubectl -n csr-approver create secret generic proxmox --from-file=token --from-file=ca.crt
config:
  machines: []
  proxmox:
    - server: pve.example.com:8006
      pool: k8s
      tokenFile: /etc/proxmox/token
      caFile: /etc/proxmox/ca.crt
      networks: [192.0.2.0/24]
  policy:
    reservedNetworks: [192.0.2.5]  # The API's virtual IP, which any guest could otherwise claim.
proxmox:
  credentialsSecret: proxmox
