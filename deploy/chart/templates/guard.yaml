{{- if and (include "csr-approver.begin" .) .Values.guard.enabled }}
{{- $name := include "csr-approver.wideName" . | replace ":" "." }}
{{- $us := printf "system:serviceaccount:%s:%s" .Release.Namespace (include "csr-approver.account" .) }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "csr-approver.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [certificates.k8s.io]
        apiVersions: ["*"]
        operations: [UPDATE]
        resources: [certificatesigningrequests/approval]
  matchConditions:
    - name: is-for-a-kubelet
      expression: oldObject.spec.signerName in ["kubernetes.io/kube-apiserver-client-kubelet", "kubernetes.io/kubelet-serving"]
    - name: adds-an-approval
      expression: >-
        object.?status.?conditions.orValue([]).exists(c, c.type == "Approved")
        && !oldObject.?status.?conditions.orValue([]).exists(c, c.type == "Approved")
  variables:
    - name: isAllowed
      expression: >-
        request.userInfo.username in {{ prepend .Values.guard.allowedUsers $us | toJson }}
        {{- with .Values.guard.allowedGroups }}
        || request.userInfo.?groups.orValue([]).exists(group, group in {{ toJson . }})
        {{- end }}
    {{- /* So that nodes stay alive while csr-approver is down. */}}
    - name: isRenewal
      expression: >-
        oldObject.spec.signerName == "kubernetes.io/kube-apiserver-client-kubelet"
        && oldObject.spec.?username.orValue("").startsWith("system:node:")
        && "system:nodes" in oldObject.spec.?groups.orValue([])
  validations:
    - expression: variables.isAllowed || variables.isRenewal
      reason: Forbidden
      message: >-
        Only csr-approver approves kubelet requests in this cluster. Run `csr-approver explain` with the request's
        name to see why it waits, ask a cluster administrator, or add this approver to the chart's guard.allowedUsers.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {{- include "csr-approver.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: {{ ternary "[Deny]" "[Audit, Warn]" (eq .Values.guard.mode "Deny") }}
{{- end }}
