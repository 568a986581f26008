# Bare metal with BareMetalHosts, with or without Machines. See docs/resources.md.
config:
  resources:
    - preset: metal3
      namespace: openshift-machine-api
