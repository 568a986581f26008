{{- /* A kubelet asks for no lifetime, so the API server adds one to its request. */}}
{{- if include "csr-approver.begin" . }}
{{- $signers := dict "serving" "kubernetes.io/kubelet-serving" "client" "kubernetes.io/kube-apiserver-client-kubelet" }}
{{- range $kind, $signer := $signers }}
{{- $key := printf "certificates.%sLifetime" $kind }}
{{- with get $.Values.certificates (printf "%sLifetime" $kind) }}
{{- $seconds := include "csr-approver.seconds" . | int64 }}
{{- $longest := ($.Values.config.policy).maxLifetime | default "367d" }}
{{- $version := "" }}
{{- range list "v1beta1" "v1" }}
  {{- if $.Capabilities.APIVersions.Has (printf "admissionregistration.k8s.io/%s/MutatingAdmissionPolicy" .) }}{{ $version = . }}{{ end }}
{{- end }}
{{- if $.Values.fleet.enabled }}
  {{- fail (printf "A fleet cannot use %s, which acts only in the cluster where the chart is installed." $key) }}
{{- else if lt $seconds 600 }}
  {{- fail (printf "%s must be 10m or more, which is the least that Kubernetes signs for." $key) }}
{{- else if gt $seconds (include "csr-approver.seconds" $longest | int64) }}
  {{- fail (printf "%s is above config.policy.maxLifetime (%v), so every such request would be denied." $key $longest) }}
{{- else if not $version }}
  {{- fail (printf "%s needs a MutatingAdmissionPolicy, which this server does not have. On Kubernetes 1.34 and 1.35, give kube-apiserver --feature-gates=MutatingAdmissionPolicy=true and --runtime-config=admissionregistration.k8s.io/v1beta1=true. Or shorten all certificates with kube-controller-manager's --cluster-signing-duration. For `helm template`, add --api-versions admissionregistration.k8s.io/%s/MutatingAdmissionPolicy. That is v1beta1 on Kubernetes 1.34 and 1.35, and v1 from 1.36." $key (ternary "v1" "v1beta1" (semverCompare ">=1.36.0-0" $.Capabilities.KubeVersion.Version))) }}
{{- else if and $.Release.IsUpgrade (eq $version "v1") (regexMatch "^v4\\.(0\\.[0-9]+|1\\.0)([-+]|$)" $.Capabilities.HelmVersion.Version) }}
  {{- fail (printf "Helm %s would delete the policy for %s in this upgrade, as it takes its v1beta1 and its v1 for two objects. Use Helm 4.1.1 or later, or Helm 3." $.Capabilities.HelmVersion.Version $key) }}
{{- end }}
{{- $name := printf "%s.%s-lifetime" (include "csr-approver.wideName" $ | replace ":" ".") $kind }}
---
apiVersion: admissionregistration.k8s.io/{{ $version }}
kind: MutatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "csr-approver.labels" $ | nindent 4 }}
  annotations:
    csr-approver/{{ $kind }}-seconds: {{ quote $seconds }}
spec:
  failurePolicy: Fail
  reinvocationPolicy: IfNeeded
  matchConstraints:
    {{- /* The server's defaults are written out, or Argo CD would show the policy as out of sync. */}}
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - {apiGroups: [certificates.k8s.io], apiVersions: [v1], operations: [CREATE], resources: [certificatesigningrequests], scope: "*"}
  matchConditions:
    - name: is-for-a-kubelet
      expression: object.spec.?signerName.orValue("") == "{{ $signer }}"
    - name: would-last-longer
      expression: "!has(object.spec.expirationSeconds) || object.spec.expirationSeconds > {{ $seconds }}"
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: '[JSONPatch{op: "add", path: "/spec/expirationSeconds", value: {{ $seconds }}}]'
---
apiVersion: admissionregistration.k8s.io/{{ $version }}
kind: MutatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {{- include "csr-approver.labels" $ | nindent 4 }}
spec:
  policyName: {{ $name }}
{{- end }}
{{- end }}
{{- end }}
