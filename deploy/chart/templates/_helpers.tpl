{{- define "csr-approver.name" -}}
{{ ternary .Release.Name (printf "%s-csr-approver" .Release.Name) (contains "csr-approver" .Release.Name) | trunc 55 | trimSuffix "-" }}
{{- end }}

{{- /* For objects outside our namespace, so that two installs do not collide. */}}
{{- define "csr-approver.wideName" -}}
{{ list (include "csr-approver.name" .) .Release.Namespace | uniq | join ":" }}
{{- end }}

{{- define "csr-approver.selector" -}}
app.kubernetes.io/name: csr-approver
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "csr-approver.metadata" -}}
name: {{ include "csr-approver.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "csr-approver.selector" . | nindent 2 }}
{{- end }}

{{- /* `config`, with the files that other values mount. */}}
{{- define "csr-approver.settings" -}}
{{- $settings := deepCopy .Values.config }}
{{- if .Values.hosts }}
  {{- if $settings.hostsFile }}{{ fail "Give either hosts or config.hostsFile." }}{{ end }}
  {{- $_ := set $settings "hostsFile" "hosts.yaml" }}
{{- end }}
{{- if .Values.managementKubeconfig.secret }}
  {{- range required "managementKubeconfig needs config.machines." $settings.machines }}
    {{- $_ := set . "kubeconfig" (.kubeconfig | default "/etc/management/kubeconfig") }}
  {{- end }}
{{- end }}
{{- toYaml $settings }}
{{- end }}

{{- /* The flags that decide which rights the daemon needs. `run` and `doctor` both take them. */}}
{{- define "csr-approver.duties" -}}
{{- if .Values.dryRun }}
- --dry-run
{{- else }}
- --leader-elect=true
- --leader-elect-resource-name={{ include "csr-approver.name" . }}
- --leader-elect-resource-namespace={{ .Release.Namespace }}
{{- end }}
{{- if .Values.metrics.auth }}
- --metrics-auth
{{- end }}
{{- end }}
