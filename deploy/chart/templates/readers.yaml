{{- $name := include "csr-approver.wideName" . -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-auditor
  labels: {{- include "csr-approver.selector" . | nindent 4 }}
rules:
  - {apiGroups: [certificates.k8s.io], resources: [certificatesigningrequests], verbs: [get, list]}
  - {apiGroups: [""], resources: [nodes], verbs: [get, list]}
  - {apiGroups: [""], resources: [services], resourceNames: [kubernetes], verbs: [get, list]}
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [csr-controller-ca, {{ include "csr-approver.name" . }}]
    verbs: [get, list]
  - {apiGroups: [machine.openshift.io, cluster.x-k8s.io], resources: [machines], verbs: [get, list]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list]}
  - {apiGroups: [k8s.ovn.org], resources: [egressips], verbs: [get, list]}
  - {apiGroups: [network.openshift.io], resources: [hostsubnets], verbs: [get, list]}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles, clusterrolebindings], verbs: [list]}
{{- with .Values.rbac.auditors }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}-auditor
  labels: {{- include "csr-approver.selector" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "{{ $name }}-auditor"}
subjects: {{- toYaml . | nindent 2 }}
{{- end }}
{{- if .Values.metrics.auth }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-metrics-reader
  labels: {{- include "csr-approver.selector" . | nindent 4 }}
rules:
  - {nonResourceURLs: [/metrics], verbs: [get]}
{{- end }}
