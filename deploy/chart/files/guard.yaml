# Made from approver/kube/guard.py by `make generate`.
failurePolicy: Fail
matchConstraints:
  matchPolicy: Equivalent
  namespaceSelector: {}
  objectSelector: {}
  resourceRules:
  - apiGroups:
    - certificates.k8s.io
    apiVersions:
    - '*'
    operations:
    - UPDATE
    resources:
    - certificatesigningrequests/approval
    scope: '*'
matchConditions:
- name: is-for-a-kubelet
  expression: oldObject.spec.signerName in ["kubernetes.io/kube-apiserver-client-kubelet", "kubernetes.io/kubelet-serving"]
- name: adds-an-approval
  expression: object.?status.?conditions.orValue([]).exists(c, c.type == "Approved") && !oldObject.?status.?conditions.orValue([]).exists(c,
    c.type == "Approved")
validations:
- expression: variables.isAllowed || variables.isRenewal
  reason: Forbidden
  message: 'Only csr-approver approves kubelet requests in this cluster. Run `csr-approver explain` with the request''s name
    to see why it waits, ask a cluster administrator, or add this approver to the chart''s guard.allowedUsers. If csr-approver
    is gone, remove this guard with: kubectl delete validatingadmissionpolicybinding,validatingadmissionpolicy GUARD_NAME'
variables:
- name: isAllowed
  expression: request.userInfo.username in ALLOWED || request.userInfo.?groups.orValue([]).exists(g, g in ALLOWED)
- name: isRenewal
  expression: oldObject.spec.signerName == "kubernetes.io/kube-apiserver-client-kubelet" && oldObject.spec.?username.orValue("").startsWith("system:node:")
    && "system:nodes" in oldObject.spec.?groups.orValue([])
