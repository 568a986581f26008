{{- if include "csr-approver.begin" . }}
apiVersion: v1
kind: Service
metadata:
  {{- include "csr-approver.metadata" . | nindent 2 }}
  {{- with .Values.metrics.serviceAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  clusterIP: None
  selector: {{- include "csr-approver.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: {{ .Values.metrics.port }}, targetPort: metrics}
{{- if .Values.serviceMonitor.enabled }}
{{- /* honorLabels keeps our `node` label from being renamed. */}}
{{- $endpoint := dict "port" "metrics" "honorLabels" true }}
{{- with .Values.metrics.tlsSecret }}
  {{- $server := printf "%s.%s.svc" (include "csr-approver.name" $) $.Release.Namespace }}
  {{- $_ := set $endpoint "scheme" "https" }}
  {{- $_ := set $endpoint "tlsConfig" (dict "serverName" $server "ca" (dict "secret" (dict "name" . "key" "ca.crt"))) }}
{{- end }}
{{- if include "csr-approver.hasScraper" . }}
  {{- $token := dict "name" (printf "%s-scraper" (include "csr-approver.name" .)) "key" "token" }}
  {{- $_ := set $endpoint "authorization" (dict "credentials" $token) }}
{{- end }}
{{- range $key, $value := .Values.serviceMonitor.endpoint }}{{ $_ := set $endpoint $key $value }}{{ end }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- merge (dict "labels" (deepCopy .Values.serviceMonitor.labels)) (include "csr-approver.metadata" . | fromYaml) | toYaml | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "csr-approver.selector" . | nindent 6 }}
  endpoints: {{- list $endpoint | toYaml | nindent 4 }}
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- merge (dict "labels" (deepCopy .Values.prometheusRule.labels)) (include "csr-approver.metadata" . | fromYaml) | toYaml | nindent 2 }}
spec:
  {{- .Files.Get "files/alerts.yaml" | replace "docs/monitoring.md" .Values.prometheusRule.runbookURL | nindent 2 }}
{{- end }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "csr-approver.name" . }}-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "csr-approver.labels" . | nindent 4 }}
    grafana_dashboard: "1"
data:
  csr-approver.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
{{- end }}
