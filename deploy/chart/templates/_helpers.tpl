{{- /*
Every template starts with this. It is empty if the chart is switched off. It also fills in the values that an
older release lacks, since `helm upgrade --reuse-values` leaves the new defaults out.
*/}}
{{- define "csr-approver.begin" -}}
{{- range $key, $default := .Files.Get "files/added-values.yaml" | fromYaml }}
  {{- if not (hasKey $.Values $key) }}{{ $_ := set $.Values $key $default }}
  {{- else if kindIs "map" $default }}
    {{- $given := get $.Values $key }}
    {{- range $inner, $value := $default }}{{ if not (hasKey $given $inner) }}{{ $_ := set $given $inner $value }}{{ end }}{{ end }}
  {{- end }}
{{- end }}
{{- /* Keywords may be written in any letter case. From here on they have one. */}}
{{- $_ := set .Values.guard "mode" (.Values.guard.mode | trim | lower | title) }}
{{- $_ := set .Values.fleet "guard" (.Values.fleet.guard | default "off" | trim | lower | title | replace "Headstart" "HeadStart") }}
{{- $_ := set .Values "logLevel" (.Values.logLevel | trim | lower) }}
{{- if ne (toString .Values.enabled) "false" }}on{{ end }}
{{- end }}

{{- define "csr-approver.name" -}}
{{- $chart := .Values.nameOverride | default "csr-approver" }}
{{- $usual := ternary .Release.Name (printf "%s-%s" .Release.Name $chart) (contains $chart .Release.Name) }}
{{- .Values.fullnameOverride | default $usual | trunc 55 | trimSuffix "-" }}
{{- end }}

{{- /* For objects outside our namespace, so that two installs do not collide. */}}
{{- define "csr-approver.wideName" -}}
{{ list (include "csr-approver.name" .) .Release.Namespace | uniq | join ":" }}
{{- end }}

{{- define "csr-approver.account" -}}
{{- if .Values.serviceAccount.create }}{{ .Values.serviceAccount.name | default (include "csr-approver.name" .) }}
{{- else }}{{ required "Without serviceAccount.create, give serviceAccount.name: that account can approve nodes." .Values.serviceAccount.name }}
{{- end }}
{{- end }}

{{- define "csr-approver.selector" -}}
app.kubernetes.io/name: csr-approver
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "csr-approver.labels" -}}
{{ merge (include "csr-approver.selector" . | fromYaml) .Values.commonLabels | toYaml }}
{{- end }}

{{- define "csr-approver.metadata" -}}
name: {{ include "csr-approver.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "csr-approver.labels" . | nindent 2 }}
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
{{- /* `admit` makes this ConfigMap, so no upgrade can empty it. In a fleet, each workload cluster has its own. */}}
{{- if not (hasKey $settings "hostsConfigMap") }}
  {{- $own := printf "%s/%s-hosts" .Release.Namespace (include "csr-approver.name" .) }}
  {{- $_ := set $settings "hostsConfigMap" (ternary "kube-system/csr-approver-hosts" $own .Values.fleet.enabled) }}
{{- end }}
{{- toYaml $settings }}
{{- end }}

{{- /* The flags that decide which rights the daemon needs. */}}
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
{{- if .Values.fleet.enabled }}
- --fleet
{{- range .Values.fleet.namespaces }}
- --fleet-namespace={{ . }}
{{- end }}
{{- with .Values.fleet.selector }}
- {{ printf "--fleet-selector=%s" . | quote }}
{{- end }}
- --fleet-guard={{ .Values.fleet.guard }}
{{- if has .Values.fleet.guard (list "Audit" "Deny") }}
{{- range .Values.guard.allowedUsers }}
- {{ printf "--fleet-guard-allowed-user=%s" . | quote }}
{{- end }}
{{- range .Values.guard.allowedGroups | default (list "") }}
- {{ printf "--fleet-guard-allowed-group=%s" . | quote }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{- define "csr-approver.args" -}}
- run
- --config=/etc/csr-approver/config.yaml
{{ include "csr-approver.duties" . | trim }}
- --log-level={{ .Values.logLevel }}
- --health-probe-bind-address=:{{ .Values.healthPort }}
- --metrics-bind-address=:{{ .Values.metrics.port }}
{{- with .Values.certificates.interval }}
- --certificate-interval={{ . }}
{{- end }}
{{- if .Values.metrics.tlsSecret }}
- --metrics-cert-file=/etc/metrics-tls/tls.crt
- --metrics-key-file=/etc/metrics-tls/tls.key
{{- end }}
{{- with .Values.extraArgs }}{{ toYaml . | nindent 0 }}{{ end }}
{{- end }}

{{- define "csr-approver.guardsFleet" -}}
{{- if and .Values.fleet.enabled (ne .Values.fleet.guard "Off") (not (include "csr-approver.isDryRun" .)) }}yes{{ end }}
{{- end }}

{{- define "csr-approver.isDryRun" -}}
{{- if or .Values.dryRun (has "--dry-run" .Values.extraArgs) }}yes{{ end }}
{{- end }}

{{- define "csr-approver.hasAdmissionPolicies" -}}
{{- if semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version }}yes{{ end }}
{{- end }}

{{- /* A dry run answers no join, and neither does nodeClientCert.disabled, or a fleet in the cluster where it runs. */}}
{{- define "csr-approver.hasHeadStart" -}}
{{- $answers := not (or .Values.fleet.enabled (.Values.config.nodeClientCert).disabled (include "csr-approver.isDryRun" .)) }}
{{- if and .Values.headStart $answers }}
  {{- include "csr-approver.hasAdmissionPolicies" . }}
{{- end }}
{{- end }}

{{- define "csr-approver.image" -}}
{{- $released := index .Chart.Annotations "csr-approver/image" | splitList "@" }}
{{- with .Values.image }}
{{- $digest := .digest | default (ternary (last $released) "" (and (eq .repository (first $released)) (not .tag))) -}}
image: "{{ .repository }}{{ if $digest }}@{{ $digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}"
imagePullPolicy: {{ .pullPolicy }}
{{- end }}
{{- end }}

{{- define "csr-approver.env" -}}
{{- with .Values.apiServer.host }}
- {name: KUBERNETES_SERVICE_HOST, value: {{ quote . }}}
- {name: KUBERNETES_SERVICE_PORT, value: {{ quote $.Values.apiServer.port }}}
{{- end }}
{{- if .Values.aws.credentialsSecret }}
- {name: AWS_SHARED_CREDENTIALS_FILE, value: /etc/aws/credentials}
{{- end }}
{{- with .Values.env }}{{ toYaml . | nindent 0 }}{{ end }}
{{- end }}

{{- /*
The scheduler has no way to prefer a node without a taint that the pod tolerates. So a pod that needs the pod network
must not tolerate a node that has none, or it may be put there beside a Ready one.
*/}}
{{- define "csr-approver.tolerations" -}}
{{- $kept := list }}
{{- range .Values.tolerations }}
  {{- $hasNoNetwork := has .key (list "node.kubernetes.io/not-ready" "node.kubernetes.io/network-unavailable") }}
  {{- if or $.Values.hostNetwork (not $hasNoNetwork) (ne (toString .effect) "NoSchedule") }}{{ $kept = append $kept . }}{{ end }}
{{- end }}
{{- toJson $kept }}
{{- end }}

{{- define "csr-approver.hasScraper" -}}
{{- if and .Values.metrics.auth (not (pick .Values.serviceMonitor.endpoint "authorization" "bearerTokenFile" "bearerTokenSecret")) }}yes{{ end }}
{{- end }}

{{- /* A duration as the settings take it, in whole seconds. Helm's own functions know no days. */}}
{{- define "csr-approver.seconds" -}}
{{- $units := dict "d" 86400 "h" 3600 "m" 60 "s" 1 "" 1 }}
{{- $total := 0.0 }}
{{- range regexFindAll "[0-9.]+[a-zµ]*" (ternary . (printf "%f" (float64 .)) (kindIs "string" .)) -1 }}
  {{- $total = addf $total (mulf (regexFind "[0-9.]+" .) (get $units (regexFind "[a-zµ]+" .) | default 0)) }}
{{- end }}
{{- int64 $total }}
{{- end }}
