{{- if include "csr-approver.begin" . }}
{{- $name := include "csr-approver.name" . }}
{{- $secrets := dict "aws" .Values.aws.credentialsSecret "vsphere" .Values.vsphere.credentialsSecret "management" .Values.managementKubeconfig.secret "metrics-tls" .Values.metrics.tlsSecret "proxmox" .Values.proxmox.credentialsSecret "hetzner" .Values.hetzner.credentialsSecret }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "csr-approver.metadata" . | nindent 2 }}
  {{- with .Values.deploymentAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  replicas: {{ .Values.replicas }}
  revisionHistoryLimit: {{ .Values.revisionHistoryLimit }}
  selector:
    matchLabels: {{- include "csr-approver.selector" . | nindent 6 }}
  {{- if .Values.strategy }}
  strategy: {{- toYaml .Values.strategy | nindent 4 }}
  {{- else if .Values.hostNetwork }}
  strategy:
    {{- /* A new pod may need the ports that an old one holds. */}}
    rollingUpdate: {maxUnavailable: 1}
  {{- end }}
  template:
    metadata:
      labels: {{- merge (include "csr-approver.selector" . | fromYaml) .Values.podLabels .Values.commonLabels | toYaml | nindent 8 }}
      annotations:
        checksum/config: {{ include "csr-approver.settings" . | sha256sum | quote }}
        {{- with .Values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      serviceAccountName: {{ include "csr-approver.account" . }}
      {{- /* A Service's variables could pass for our own. */}}
      enableServiceLinks: false
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      {{- end }}
      {{- with .Values.dnsPolicy | default (ternary "Default" "" .Values.hostNetwork) }}
      dnsPolicy: {{ . }}
      {{- end }}
      tolerations: {{ include "csr-approver.tolerations" . }}
      {{- range $field := list "priorityClassName" "imagePullSecrets" "nodeSelector" "dnsConfig" "affinity" "topologySpreadConstraints" }}
      {{- with get $.Values $field }}{{ dict $field . | toYaml | nindent 6 }}{{ end }}
      {{- end }}
      {{- if not .Values.affinity }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {{- include "csr-approver.selector" . | nindent 20 }}
      {{- end }}
      securityContext: {{- toYaml .Values.podSecurityContext | nindent 8 }}
      containers:
        - name: csr-approver
          {{- include "csr-approver.image" . | nindent 10 }}
          {{- $args := include "csr-approver.args" . | fromYamlArray }}
          args: {{- toYaml $args | nindent 12 }}
          env:
            {{- with include "csr-approver.env" . | trim }}{{ . | nindent 12 }}{{ end }}
            {{- /* A command that `kubectl exec` starts sees the variables but not the arguments, and needs both. */}}
            - {name: CSR_APPROVER_DAEMON_ARGS, value: {{ toJson $args | quote }}}
          ports:
            - {name: metrics, containerPort: {{ .Values.metrics.port }}}
            - {name: health, containerPort: {{ .Values.healthPort }}}
          startupProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{- toYaml .Values.resources | nindent 12 }}
          {{- /* So that `kubectl describe` shows a bad setting even while `kubectl logs` fails. */}}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext: {{- toYaml .Values.securityContext | nindent 12 }}
          volumeMounts:
            - {name: settings, mountPath: /etc/csr-approver, readOnly: true}
            {{- /* The home folder, where exec plugins and cloud libraries keep their caches. */}}
            - {name: tmp, mountPath: /tmp}
            {{- range $volume, $secret := $secrets }}{{ if $secret }}
            - {name: {{ $volume }}, mountPath: /etc/{{ $volume }}, readOnly: true}
            {{- end }}{{ end }}
            {{- if .Values.aws.credentialsRequest }}
            - {name: sts-token, mountPath: /var/run/secrets/openshift/serviceaccount, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - name: settings
          configMap: {name: {{ $name }}}
        - name: tmp
          emptyDir: {medium: Memory, sizeLimit: 16Mi}
        {{- range $volume, $secret := $secrets }}{{ if $secret }}
        - name: {{ $volume }}
          secret:
            secretName: {{ quote $secret }}
            {{- if eq $volume "management" }}
            items: [{key: {{ quote $.Values.managementKubeconfig.key }}, path: kubeconfig}]
            {{- end }}
        {{- end }}{{ end }}
        {{- if .Values.aws.credentialsRequest }}
        - name: sts-token
          projected:
            sources: [{serviceAccountToken: {audience: openshift, path: token}}]
        {{- end }}
        {{- with .Values.extraVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
{{- if .Values.podDisruptionBudget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "csr-approver.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  {{- if semverCompare ">=1.27.0-0" .Capabilities.KubeVersion.Version }}
  {{- with .Values.podDisruptionBudget.unhealthyPodEvictionPolicy }}
  unhealthyPodEvictionPolicy: {{ . }}
  {{- end }}
  {{- end }}
  selector:
    matchLabels: {{- include "csr-approver.selector" . | nindent 6 }}
{{- end }}
{{- end }}
