{{- if include "csr-approver.begin" . }}
{{- include "csr-approver.checks" . }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "csr-approver.metadata" . | nindent 2 }}
data:
  config.yaml: |
    {{- include "csr-approver.settings" . | nindent 4 }}
  {{- with .Values.hosts }}
  hosts.yaml: |
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
