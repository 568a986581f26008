# User-provisioned VMs. The Secret has the keys username, password and ca.crt.
config:
  vsphere:
    - server: vcenter.example.com
      folders: [/dc1/vm/prod]
      networks: [192.0.2.0/24]
      usernameFile: /etc/vsphere/username
      passwordFile: /etc/vsphere/password
      caFile: /etc/vsphere/ca.crt
  policy:
    domains: [corp.example]
    reservedNetworks: [192.0.2.5]  # The API's virtual IP, which any guest could otherwise claim.
vsphere:
  credentialsSecret: vcenter-login
