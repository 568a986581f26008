{{- if and (include "csr-approver.begin" .) .Values.guard.enabled }}
{{- $name := include "csr-approver.wideName" . | replace ":" "." }}
{{- $us := printf "system:serviceaccount:%s:%s" .Release.Namespace (include "csr-approver.account" .) }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "csr-approver.labels" . | nindent 4 }}
{{- $spec := .Files.Get "files/guard.yaml" | replace "GUARD_NAME" $name | fromYaml }}
{{- $allowed := first $spec.variables }}
{{- $lists := splitList "ALLOWED" $allowed.expression }}
{{- $_ := set $allowed "expression" (print (index $lists 0) (prepend .Values.guard.allowedUsers $us | toJson) (index $lists 1) (toJson .Values.guard.allowedGroups) (index $lists 2)) }}
spec: {{- toYaml $spec | nindent 2 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {{- include "csr-approver.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: {{ ternary "[Deny]" "[Audit, Warn]" (eq .Values.guard.mode "Deny") }}
{{- end }}
