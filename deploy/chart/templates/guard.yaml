{{- if and (include "csr-approver.begin" .) (include "csr-approver.hasAdmissionPolicies" .) }}
{{- $guard := include "csr-approver.wideName" . | replace ":" "." }}
{{- $headStart := printf "%s.head-start" $guard }}
{{- $specs := dict }}
{{- if include "csr-approver.hasHeadStart" . }}
  {{- $_ := set $specs $headStart (.Files.Get "files/head-start.yaml" | fromYaml) }}
{{- end }}
{{- if .Values.guard.enabled }}
  {{- $us := printf "system:serviceaccount:%s:%s" .Release.Namespace (include "csr-approver.account" .) }}
  {{- $spec := .Files.Get "files/guard.yaml" | replace "GUARD_NAME" $guard | fromYaml }}
  {{- $allowed := first $spec.variables }}
  {{- $lists := splitList "ALLOWED" $allowed.expression }}
  {{- $_ := set $allowed "expression" (print (index $lists 0) (prepend .Values.guard.allowedUsers $us | toJson) (index $lists 1) (toJson .Values.guard.allowedGroups) (index $lists 2)) }}
  {{- $_ := set $specs $guard $spec }}
{{- end }}
{{- range $name := list $guard $headStart }}
{{- with get $specs $name }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "csr-approver.labels" $ | nindent 4 }}
spec: {{- toYaml . | nindent 2 }}
{{- end }}
{{- /*
`kubectl apply` deletes nothing, so a policy that is turned off would stay in force. Its binding is therefore always
here, and while the policy is off it names one that does not exist.
*/}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {{- include "csr-approver.labels" $ | nindent 4 }}
spec:
  policyName: {{ $name }}{{ if not (hasKey $specs $name) }}.turned-off{{ end }}
  validationActions: {{ ternary "[Audit, Warn]" "[Deny]" (and (eq $name $guard) (eq $.Values.guard.mode "Audit")) }}
{{- end }}
{{- end }}
