{{- if and (include "csr-approver.begin" .) (include "csr-approver.guardsFleet" .) }}
{{- /* Without this, uninstalling would leave workload clusters that no node can join. */}}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "csr-approver.name" . }}-unguard
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "csr-approver.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 1
  template:
    metadata:
      {{- /* Not the daemon's labels, which its Service selects. */}}
      labels: {{- merge (dict "app.kubernetes.io/name" "csr-approver-unguard" "app.kubernetes.io/instance" .Release.Name) .Values.podLabels .Values.commonLabels | toYaml | nindent 8 }}
    spec:
      restartPolicy: Never
      serviceAccountName: {{ include "csr-approver.account" . }}
      enableServiceLinks: false
      tolerations: {{ include "csr-approver.tolerations" . }}
      {{- range $field := list "hostNetwork" "dnsPolicy" "dnsConfig" "imagePullSecrets" "nodeSelector" }}
      {{- with get $.Values $field }}{{ dict $field . | toYaml | nindent 6 }}{{ end }}
      {{- end }}
      securityContext: {{- toYaml .Values.podSecurityContext | nindent 8 }}
      containers:
        - name: remove-guards
          {{- include "csr-approver.image" . | nindent 10 }}
          args:
            - remove-guards
            {{- include "csr-approver.duties" . | trim | nindent 12 }}
          {{- with include "csr-approver.env" . | trim }}
          env: {{- . | nindent 12 }}
          {{- end }}
          resources: {{- toYaml .Values.resources | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext: {{- toYaml .Values.securityContext | nindent 12 }}
{{- end }}
