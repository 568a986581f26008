{{- /* Refuse what the daemon would refuse at start, where the values schema cannot say it. */}}
{{- define "csr-approver.checks" -}}
{{- $settings := include "csr-approver.settings" . | fromYaml }}
{{- range concat (($settings.policy).credentials | default list) (list ($settings.dns).namePattern | compact) }}
  {{- $_ := mustRegexMatch . "" }}
{{- end }}
{{- if .Values.fleet.enabled }}
  {{- $shared := omit $settings "machines" "policy" "nodeClientCert" "hostsConfigMap" "nodeGroups" "kubeletCA" }}
  {{- $_ := set $shared "kubeletCA.file" ($settings.kubeletCA).file }}
  {{- $_ := set $shared "policy.floatingNetworks" ($settings.policy).floatingNetworks }}
  {{- $_ := set $shared "policy.verifyByHandshake" ($settings.policy).verifyByHandshake }}
  {{- range $key, $value := $shared }}
    {{- if $value }}{{ fail (printf "A fleet cannot use %s, which would vouch in every cluster at once." $key) }}{{ end }}
  {{- end }}
  {{- $machines := ternary $settings.machines (list (dict "api" "cluster.x-k8s.io")) (hasKey $settings "machines") }}
  {{- $entry := first $machines | default dict }}
  {{- if or (ne (len $machines) 1) (not (hasPrefix "cluster.x-k8s.io" $entry.api)) (omit $entry "api" "bindTokens" "infrastructure" | values | compact) }}
    {{- fail "In a fleet, config.machines is one entry for cluster.x-k8s.io, with at most bindTokens and infrastructure." }}
  {{- end }}
  {{- if eq (not .Values.fleet.namespaces) (not .Values.fleet.allNamespaces) }}
    {{- fail "A fleet may get every Secret where its Clusters are. Set either fleet.namespaces, or fleet.allNamespaces: true for the whole cluster." }}
  {{- end }}
  {{- if .Values.certificates.interval }}
    {{- fail "A fleet's daemon dials no node, so it cannot use certificates.interval." }}
  {{- end }}
  {{- if and (eq (toString .Values.fleet.guard) "Deny") (include "csr-approver.isDryRun" .) }}
    {{- fail "With dryRun and a denying guard, nobody would approve new nodes. Set fleet.guard to Off." }}
  {{- end }}
{{- else if or .Values.fleet.namespaces .Values.fleet.selector (has .Values.fleet.guard (list "Audit" "Deny")) }}
  {{- fail "fleet.namespaces, fleet.selector and fleet.guard need fleet.enabled." }}
{{- end }}
{{- range $settings.nodeGroups }}
  {{- if ne (not .clusters) (not $.Values.fleet.enabled) }}
    {{- fail (printf "The node group %s must have `clusters` in a fleet, and only there." .name) }}
  {{- end }}
{{- end }}
{{- if .Values.guard.enabled }}
  {{- if not (include "csr-approver.hasAdmissionPolicies" .) }}
    {{- fail "The guard is a ValidatingAdmissionPolicy, which needs Kubernetes 1.30 or later." }}
  {{- end }}
  {{- if and (eq .Values.guard.mode "Deny") (include "csr-approver.isDryRun" .) }}
    {{- fail "With dryRun and a denying guard, nobody would approve new nodes. Set guard.mode to Audit." }}
  {{- end }}
  {{- if and (eq .Values.guard.mode "Deny") .Values.fleet.enabled }}
    {{- fail "A fleet does not approve for the cluster that it runs in, so a denying guard would keep that cluster's nodes out. For the workload clusters, set fleet.guard." }}
  {{- end }}
{{- end }}
{{- end }}
