{{- if and (include "csr-approver.begin" .) .Values.rbac.create }}
{{- $name := include "csr-approver.wideName" . }}
{{- $settings := include "csr-approver.settings" . | fromYaml }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-auditor
  labels: {{- include "csr-approver.labels" . | nindent 4 }}
rules:
  - {apiGroups: [certificates.k8s.io], resources: [certificatesigningrequests], verbs: [get, list]}
  - {apiGroups: [""], resources: [nodes], verbs: [get, list]}
  - {apiGroups: [""], resources: [events], verbs: [list]}
  - {apiGroups: [""], resources: [services], resourceNames: [kubernetes], verbs: [get, list]}
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [csr-controller-ca, kube-root-ca.crt, {{ include "csr-approver.name" . }}{{ with $settings.hostsConfigMap }}, {{ base . | quote }}{{ end }}]
    verbs: [get, list]
  - {apiGroups: [machine.openshift.io, cluster.x-k8s.io, cluster.k8s.io], resources: [machines], verbs: [get, list]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list]}
  - {apiGroups: [k8s.ovn.org], resources: [egressips], verbs: [get, list]}
  - {apiGroups: [network.openshift.io], resources: [hostsubnets], verbs: [get, list]}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles, clusterrolebindings], verbs: [list]}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings, mutatingadmissionpolicies]
    verbs: [list]
  - {apiGroups: [apps], resources: [deployments], resourceNames: [{{ include "csr-approver.name" . }}], verbs: [get]}
  {{- $kinds := print (include "csr-approver.resourceRules" .) (include "csr-approver.apiServerRules" .) }}
  {{- range $settings.machines }}{{ $kinds = print $kinds (include "csr-approver.besideMachines" (omit . "bindTokens")) }}{{ end }}
  {{- range fromYamlArray $kinds }}
  - {{ merge (dict "verbs" (list "get" "list")) (omit . "namespace") | toJson }}
  {{- end }}
{{- with .Values.rbac.auditors }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}-auditor
  labels: {{- include "csr-approver.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "{{ $name }}-auditor"}
subjects: {{- toYaml . | nindent 2 }}
{{- end }}
{{- if .Values.metrics.auth }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-metrics-reader
  labels: {{- include "csr-approver.labels" . | nindent 4 }}
rules:
  - {nonResourceURLs: [/metrics], verbs: [get]}
{{- end }}
{{- end }}
