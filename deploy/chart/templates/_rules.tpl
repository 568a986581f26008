{{- /* What the daemon needs with these values. A rule with a namespace is needed only there. */}}
{{- define "csr-approver.rules" -}}
{{- if .Values.fleet.enabled }}
{{- include "csr-approver.fleetRules" . }}
{{- else }}
{{- include "csr-approver.clusterRules" . }}
{{- end }}
{{- include "csr-approver.apiServerRules" . }}
{{- include "csr-approver.rulesFor" (list . (dict "metrics_auth" .Values.metrics.auth)) }}
{{- if not .Values.dryRun }}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
  namespace: {{ .Release.Namespace | quote }}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ include "csr-approver.name" . }}]
  verbs: [get, update]
  namespace: {{ .Release.Namespace | quote }}
{{- end }}
{{- end }}

{{- /* In a management cluster. Secrets are only ever read by name. */}}
{{- define "csr-approver.fleetRules" -}}
{{- $entry := .Values.config.machines | default list | first | default dict }}
{{- range $namespace := .Values.fleet.namespaces | default (list "") | uniq }}
- {apiGroups: [cluster.x-k8s.io], resources: [clusters, machines], verbs: [list, watch], namespace: {{ quote $namespace }}}
- {apiGroups: [""], resources: [secrets], verbs: [get], namespace: {{ quote $namespace }}}
{{- include "csr-approver.besideMachines" (merge (dict "namespace" $namespace) $entry) }}
{{- if not $.Values.dryRun }}
- {apiGroups: [""], resources: [events], verbs: [create], namespace: {{ quote $namespace }}}
{{- end }}
{{- end }}
{{- end }}

{{- /* The kinds that complete the Machines of one entry of config.machines. */}}
{{- define "csr-approver.besideMachines" -}}
{{- $namespace := .namespace | default "" | quote }}
{{- if .bindTokens }}
- {apiGroups: [bootstrap.cluster.x-k8s.io], resources: [kubeadmconfigs], verbs: [list, watch], namespace: {{ $namespace }}}
- {apiGroups: [cluster.x-k8s.io], resources: [machinepools], verbs: [list, watch], namespace: {{ $namespace }}}
{{- end }}
{{- range .infrastructure }}
{{- $parts := regexReplaceAll "^([^.]*)\\.v[0-9][^.]*" (trim .resource) "${1}" | splitn "." 2 }}
- {apiGroups: [{{ quote $parts._1 }}], resources: [{{ quote $parts._0 }}], verbs: [list, watch], namespace: {{ $namespace }}}
{{- end }}
{{- end }}

{{- /* The kinds that config.resources reads in this cluster. */}}
{{- define "csr-approver.resourceRules" -}}
{{- $presets := .Files.Get "files/presets.yaml" | fromYaml }}
{{- range .Values.config.resources }}
{{- if not .kubeconfig }}
{{- $parts := .resource | default (get $presets (.preset | default "" | trim | lower)) | splitn "." 3 }}
- {apiGroups: [{{ quote $parts._2 }}], resources: [{{ quote $parts._0 }}], verbs: [list, watch], namespace: {{ .namespace | default "" | quote }}}
{{- end }}
{{- end }}
{{- end }}

{{- /* The API server's own addresses, which are kept from workers. */}}
{{- define "csr-approver.apiServerRules" }}
{{- include "csr-approver.rulesFor" (list . (dict "addresses" true)) }}
{{- end }}

{{- /*
The rules whose duties all apply. It takes the chart and a dict of duties.

Some are needed only in a namespace such as kube-system. But kustomize's `namespace:` would move a Role out of there, so
they go into the ClusterRole. A fleet has Roles in other namespaces anyway.
*/}}
{{- define "csr-approver.rulesFor" }}
{{- $duties := last . }}
{{- $isFleet := (first .).Values.fleet.enabled }}
{{- range (first .).Files.Get "files/rights.yaml" | fromYamlArray }}
  {{- $applies := true }}
  {{- range .when }}{{ $applies = and $applies (get $duties .) }}{{ end }}
  {{- if $applies }}
- {{ ternary .rule (omit .rule "namespace") $isFleet | toJson }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "csr-approver.clusterRules" -}}
{{- $settings := include "csr-approver.settings" . | fromYaml }}
{{- $recovers := or (($settings.policy).recovery).enabled (has "--recover" .Values.extraArgs) }}
{{- $duties := dict "judges" true "clients" (not ($settings.nodeClientCert).disabled) "recovers" $recovers "writes" (not .Values.dryRun) }}
{{- include "csr-approver.rulesFor" (list . $duties) }}
{{- range ternary $settings.machines (list (dict "api" "machine.openshift.io")) (hasKey $settings "machines") }}
{{- if not .kubeconfig }}
- apiGroups: [{{ splitList "/" .api | first }}]
  resources: [machines]
  verbs: [list, watch]
  namespace: {{ .namespace | default "" | quote }}
{{- include "csr-approver.besideMachines" . }}
{{- end }}
{{- end }}
{{- include "csr-approver.resourceRules" . }}
{{- with $settings.hostsConfigMap }}
- {apiGroups: [""], resources: [configmaps], resourceNames: [{{ base . | quote }}], verbs: [list, watch], namespace: {{ dir . | quote }}}
{{- end }}
{{- if not ($settings.kubeletCA).file }}
{{- /* Not a Role, since its namespace exists only on OpenShift. */}}
- {apiGroups: [""], resources: [configmaps], resourceNames: [csr-controller-ca], verbs: [list, watch]}
{{- end }}
{{- end }}
