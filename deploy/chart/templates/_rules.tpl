{{- /* What the daemon needs with these values. A rule with a namespace is needed only there. */}}
{{- define "csr-approver.rules" -}}
{{- $settings := include "csr-approver.settings" . | fromYaml }}
{{- $clients := not ($settings.nodeClientCert).disabled }}
- {apiGroups: [certificates.k8s.io], resources: [certificatesigningrequests], verbs: [list, watch]}
- {apiGroups: [""], resources: [nodes], verbs: [{{ if $clients }}get, {{ end }}list, watch]}
- {apiGroups: [""], resources: [services], resourceNames: [kubernetes], verbs: [list, watch], namespace: default}
- {apiGroups: [k8s.ovn.org], resources: [egressips], verbs: [list, watch]}
- {apiGroups: [network.openshift.io], resources: [hostsubnets], verbs: [list, watch]}
{{- range ternary $settings.machines (list (dict "api" "machine.openshift.io")) (hasKey $settings "machines") }}
{{- if not .kubeconfig }}
- apiGroups: [{{ splitList "/" .api | first }}]
  resources: [machines]
  verbs: [list, watch]
  namespace: {{ .namespace | default "" | quote }}
{{- end }}
{{- end }}
{{- if not ($settings.kubeletCA).file }}
{{- /* Not a Role, since its namespace exists only on OpenShift. */}}
- {apiGroups: [""], resources: [configmaps], resourceNames: [csr-controller-ca], verbs: [list, watch]}
{{- end }}
{{- if and $clients (or (($settings.policy).recovery).enabled (has "--recover" .Values.extraArgs)) }}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get], namespace: kube-node-lease}
{{- end }}
{{- if .Values.metrics.auth }}
- {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
- {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
{{- end }}
{{- if not .Values.dryRun }}
- {apiGroups: [certificates.k8s.io], resources: [certificatesigningrequests/approval], verbs: [update]}
- apiGroups: [certificates.k8s.io]
  resources: [signers]
  resourceNames:
    - kubernetes.io/kubelet-serving
    {{- if $clients }}
    - kubernetes.io/kube-apiserver-client-kubelet
    {{- end }}
  verbs: [approve]
- {apiGroups: [""], resources: [events], verbs: [create], namespace: default}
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
