# Made from values.yaml by `make generate`.
aws:
  stsIAMRoleARN: ''
certificates:
  clientLifetime: ''
  interval: ''
  servingLifetime: ''
commonLabels: {}
deploymentAnnotations: {}
dnsConfig: {}
dnsPolicy: ''
fleet:
  allNamespaces: false
  enabled: false
  guard: HeadStart
  namespaces: []
  selector: ''
fullnameOverride: ''
guard:
  allowedGroups:
  - system:masters
  - kubeadm:cluster-admins
  - system:cluster-admins
  allowedUsers: []
  enabled: false
  mode: Deny
headStart: true
hetzner:
  credentialsSecret: ''
nameOverride: ''
networkPolicy:
  apiServerTo: []
  enabled: false
  extraEgress: []
  kubeletsTo: []
  metricsFrom: []
podDisruptionBudget:
  enabled: true
  unhealthyPodEvictionPolicy: AlwaysAllow
podSecurityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
proxmox:
  credentialsSecret: ''
rbac:
  create: true
revisionHistoryLimit: 10
securityContext:
  allowPrivilegeEscalation: false
  capabilities:
    drop:
    - ALL
  readOnlyRootFilesystem: true
serviceAccount:
  create: true
  name: ''
serviceMonitor:
  openshiftPlatform: false
strategy: {}
topologySpreadConstraints: []
