{{- if include "csr-approver.begin" . }}
{{- if .Values.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "csr-approver.account" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "csr-approver.labels" . | nindent 4 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- if .Values.rbac.create }}
{{- /* There is always a ClusterRoleBinding: it is how commands find this install. */}}
{{- $byNamespace := dict "" list }}
{{- range include "csr-approver.rules" . | fromYamlArray }}
  {{- $where := ternary (.namespace | default "") "" (or $.Values.rbac.otherNamespaces $.Values.fleet.enabled (eq (.namespace | default "") $.Release.Namespace)) }}
  {{- $_ := set $byNamespace $where (append (get $byNamespace $where | default list) (omit . "namespace")) }}
{{- end }}
{{- /* The Roles share a name on purpose: kustomize then refuses to move them into one namespace, where they would grant nothing. */}}
{{- range $namespace, $rules := $byNamespace }}
{{- $kind := ternary "ClusterRole" "Role" (eq $namespace "") }}
{{- $metadata := dict "name" (include "csr-approver.wideName" $) "labels" (include "csr-approver.labels" $ | fromYaml) }}
{{- if $namespace }}{{ $_ := set $metadata "namespace" $namespace }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules: {{- toYaml $rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
{{- if not $namespace }}
  {{- $_ := set $metadata "annotations" (dict "csr-approver/settings" (include "csr-approver.name" $) "csr-approver/fleet" (toString $.Values.fleet.enabled)) }}
{{- end }}
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $metadata.name | quote }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "csr-approver.account" $ }}, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}
{{- end }}
{{- end }}
