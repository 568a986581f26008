{{- if and (include "csr-approver.begin" .) .Values.networkPolicy.enabled }}
{{- $settings := include "csr-approver.settings" . | fromYaml }}
{{- $peers := .Values.networkPolicy }}
{{- $machines := ternary $settings.machines (list (dict "api" "machine.openshift.io")) (hasKey $settings "machines") }}

{{- /* A policy sees the port behind a Service. For the API server that is 6443 on most clusters, and 443 on managed ones. */}}
{{- $apiPorts := concat (list (int .Values.apiServer.port)) (ternary (list) (list 443) (ne .Values.apiServer.host "")) }}

{{- /* Only a known CA lets a kubelet's current certificate prove anything, and OpenShift publishes one. */}}
{{- $mayKnowTheCA := ($settings.kubeletCA).file }}
{{- range $machines }}{{ if hasPrefix "machine.openshift.io" .api }}{{ $mayKnowTheCA = true }}{{ end }}{{ end }}
{{- $mayShakeHands := ne (toString ($settings.policy).verifyByHandshake) "false" }}
{{- $dialsKubelets := and (not .Values.fleet.enabled) (or $mayShakeHands $mayKnowTheCA .Values.certificates.interval) }}

{{- /* OpenShift's DNS pods listen on 5353. */}}
{{- $dnsPorts := concat (list 53) (ternary (list 5353) (list) (.Capabilities.APIVersions.Has "config.openshift.io/v1")) }}
{{- range ($settings.dns).nameservers }}{{ $dnsPorts = append $dnsPorts (include "csr-approver.port" (list . 53) | int) }}{{ end }}

{{- $sourcePorts := list }}
{{- if .Values.fleet.enabled }}{{ $sourcePorts = list 443 6443 }}{{ end }}
{{- range concat ($machines | default list) ($settings.resources | default list) }}
  {{- if .kubeconfig }}{{ $sourcePorts = concat $sourcePorts (list 443 6443) }}{{ end }}
{{- end }}
{{- range $key, $usual := dict "aws" 443 "hetzner" 443 "vsphere" 443 "proxmox" 8006 }}
  {{- range get $settings $key | default list }}
    {{- $sourcePorts = append $sourcePorts (include "csr-approver.port" (list (.server | default .endpoint | default "") $usual) | int) }}
  {{- end }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "csr-approver.metadata" . | nindent 2 }}
spec:
  podSelector:
    {{- if include "csr-approver.guardsFleet" . }}
    matchLabels: {app.kubernetes.io/instance: {{ quote .Release.Name }}}
    matchExpressions:
      - {key: app.kubernetes.io/name, operator: In, values: [csr-approver, csr-approver-unguard]}
    {{- else }}
    matchLabels: {{- include "csr-approver.selector" . | nindent 6 }}
    {{- end }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: {{ .Values.metrics.port }}, protocol: TCP}]
      {{- with $peers.metricsFrom }}
      from: {{ toJson . }}
      {{- end }}
  egress:
    - ports:
        {{- range uniq $apiPorts }}
        - {port: {{ . }}, protocol: TCP}
        {{- end }}
      {{- with $peers.apiServerTo }}
      to: {{ toJson . }}
      {{- end }}
    - ports:
        {{- range uniq $dnsPorts }}
        - {port: {{ . }}, protocol: UDP}
        - {port: {{ . }}, protocol: TCP}
        {{- end }}
    {{- if $dialsKubelets }}
    - ports: [{port: 10250, protocol: TCP}]
      {{- with $peers.kubeletsTo }}
      to: {{ toJson . }}
      {{- end }}
    {{- end }}
    {{- with uniq $sourcePorts }}
    - ports:
        {{- range . }}
        - {port: {{ . }}, protocol: TCP}
        {{- end }}
    {{- end }}
    {{- if and $settings.aws (not .Values.aws.credentialsSecret) (not (hasKey .Values.serviceAccount.annotations "eks.amazonaws.com/role-arn")) }}
    {{- /* The credentials then come from the instance's role, or from EKS Pod Identity. */}}
    - ports: [{port: 80, protocol: TCP}]
      to: [{ipBlock: {cidr: 169.254.169.254/32}}, {ipBlock: {cidr: 169.254.170.23/32}}]
    {{- end }}
    {{- range $peers.extraEgress }}
    - {{ toJson . }}
    {{- end }}
{{- end }}

{{- /* The port of a URL or of HOST:PORT. It takes that address, and the port to use if it names none. */}}
{{- define "csr-approver.port" -}}
{{- $address := first . | trim }}
{{- $host := regexReplaceAll "^[a-z]+://|/.*$" $address "" }}
{{- $named := regexFind "^(\\[.*\\]|[^:]*):[0-9]+$" $host | splitList ":" | last }}
{{- $named | default (ternary 80 (last .) (hasPrefix "http://" $address)) }}
{{- end }}
