apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "csr-approver.metadata" . | nindent 2 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- $byNamespace := dict }}
{{- range include "csr-approver.rules" . | fromYamlArray }}
  {{- $where := ternary (.namespace | default "") "" (or $.Values.rbac.otherNamespaces (eq (.namespace | default "") $.Release.Namespace)) }}
  {{- $_ := set $byNamespace $where (append (get $byNamespace $where | default list) (omit . "namespace")) }}
{{- end }}
{{- range $namespace, $rules := $byNamespace }}
{{- $kind := ternary "ClusterRole" "Role" (eq $namespace "") }}
{{- $metadata := dict "name" (include "csr-approver.wideName" $) "labels" (include "csr-approver.selector" $ | fromYaml) }}
{{- if $namespace }}{{ $_ := set $metadata "namespace" $namespace }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules: {{- toYaml $rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $metadata.name | quote }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "csr-approver.name" $ }}, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}
