# A released chart runs its own release's image, by digest. From a clone, build and push one (docs/installing.md).
image:
  repository: localhost/csr-approver
  tag: ""  # By default the chart's appVersion.
  digest: ""  # sha256:...; used instead of the tag.
  pullPolicy: IfNotPresent
imagePullSecrets: []  # Such as [{name: registry-login}].

nameOverride: ""
fullnameOverride: ""
commonLabels: {}

# The settings file (docs/settings.md). A change rolls the pods, and the RBAC follows it.
config: {}
# A static host list that the pods reload without a restart.
hosts: []
# Decide, log and export metrics, with no right to write anything.
dryRun: false
logLevel: info
extraArgs: []
env: []

# Make kube-controller-manager wait for our answer to each join, so that we can deny or hold a bad one. While
# csr-approver is down, nodes join after about 25 s. It needs Kubernetes 1.30 (docs/joining.md).
headStart: true

# Let nobody else approve kubelet requests, a node's own client renewal aside (docs/joining.md).
guard:
  enabled: false
  mode: Deny  # Or Audit, which only reports.
  allowedUsers: []
  allowedGroups: [system:masters, kubeadm:cluster-admins, system:cluster-admins]

# In a Cluster API management cluster, approve for every workload cluster (docs/fleet.md).
fleet:
  enabled: false
  namespaces: []  # Where the Clusters are. The daemon may get any Secret in these.
  allNamespaces: false  # In place of `namespaces`. The daemon may then get any Secret in the cluster.
  selector: ""
  guard: HeadStart  # What the daemon keeps in each workload cluster. Or a guard (Audit, Deny), or nothing ("Off").

certificates:
  interval: ""  # Such as 1h: how often to look at each kubelet's certificate. The pods must reach port 10250.
  # The longest life of a kubelet's certificates, such as 24h (docs/operations.md).
  servingLifetime: ""
  # Every kubelet then needs rotateCertificates: true. An API outage of a tenth of this locks running nodes out, so 24h
  # survives 2.4h and 30d survives 3d. A node that is off until its certificate expires is locked out too.
  clientLifetime: ""

serviceAccount:
  create: true
  name: ""
  annotations: {}  # Such as eks.amazonaws.com/role-arn.
aws:
  credentialsSecret: ""  # A Secret whose key `credentials` is an AWS credentials file.
  credentialsRequest: false  # On OpenShift, have the Cloud Credential Operator make that Secret.
  stsIAMRoleARN: ""  # The role for that request, on clusters that use STS.
vsphere:
  credentialsSecret: ""  # Mounted at /etc/vsphere.
proxmox:
  credentialsSecret: ""  # Mounted at /etc/proxmox.
hetzner:
  credentialsSecret: ""  # Mounted at /etc/hetzner.
# The kubeconfig for each entry of config.machines that names none.
managementKubeconfig:
  secret: ""
  key: value

rbac:
  create: true  # If false, commands need --config to find the settings.
  # Use Roles in the namespaces that `config` names, such as the Machines'. If false, the ClusterRole has their rules.
  otherNamespaces: true
  # Subjects to bind to the read-only role, such as [{kind: Group, name: sre}].
  auditors: []

# To run before the network plugin. Neither the restricted nor the baseline Pod Security profile allows it.
hostNetwork: false
# The API server's own address, for when the Service default/kubernetes cannot be reached yet.
apiServer:
  host: ""
  port: 6443
dnsPolicy: ""  # By default the cluster's DNS, and with hostNetwork the node's.
dnsConfig: {}

# For a namespace that denies traffic by default: allow what these values need (docs/installing.md).
networkPolicy:
  enabled: false
  apiServerTo: []  # Peers, such as [{ipBlock: {cidr: 192.0.2.0/24}}]. By default, any address on the right port.
  kubeletsTo: []
  metricsFrom: []
  extraEgress: []  # Further rules, as for a proxy or a plug-in.

healthPort: 8081
metrics:
  port: 8080
  tlsSecret: ""  # A kubernetes.io/tls Secret.
  auth: false  # Let only callers with the ClusterRole *-metrics-reader scrape.
  serviceAnnotations: {}
serviceMonitor:
  enabled: false
  labels: {}
  endpoint: {}  # Merged into the endpoint, such as interval or tlsConfig.
  openshiftPlatform: false  # Let OpenShift's own Prometheus find the pods (docs/monitoring.md).
prometheusRule:
  enabled: false
  labels: {}
  runbookURL: docs/monitoring.md  # Where your copy of that page is.
dashboard:
  enabled: false  # A ConfigMap for Grafana's sidecar.

replicas: 2
# Enough for 5,000 nodes, with room for a flood or a cloud source (docs/performance.md).
resources:
  requests:
    cpu: 50m
    memory: 150Mi
  limits:
    memory: 512Mi
priorityClassName: system-cluster-critical
revisionHistoryLimit: 10
strategy: {}
podDisruptionBudget:
  enabled: true
  unhealthyPodEvictionPolicy: AlwaysAllow  # So that pods that are not ready never block a drain.
deploymentAnnotations: {}
podAnnotations: {}
podLabels: {}
# No user ID: the image has one, and OpenShift assigns its own.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
topologySpreadConstraints: []
nodeSelector: {}
affinity: {}  # By default, the replicas prefer different nodes.
# Those for not-ready and network-unavailable apply only with hostNetwork, as no other pod can run on such a node.
tolerations:
  - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
  - {key: node-role.kubernetes.io/master, operator: Exists, effect: NoSchedule}
  - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoSchedule}
  - {key: node.kubernetes.io/network-unavailable, operator: Exists, effect: NoSchedule}
  - {key: node.cloudprovider.kubernetes.io/uninitialized, operator: Exists, effect: NoSchedule}
  - {key: node.cluster.x-k8s.io/uninitialized, operator: Exists, effect: NoSchedule}
extraVolumes: []
extraVolumeMounts: []
