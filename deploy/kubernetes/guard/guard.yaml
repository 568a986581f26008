# Made from the chart by `make generate`. Edit the chart instead.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: csr-approver
  labels:
    app.kubernetes.io/instance: csr-approver
    app.kubernetes.io/name: csr-approver
spec:
  failurePolicy: Fail
  matchConditions:
  - expression: oldObject.spec.signerName in ["kubernetes.io/kube-apiserver-client-kubelet", "kubernetes.io/kubelet-serving"]
    name: is-for-a-kubelet
  - expression: object.?status.?conditions.orValue([]).exists(c, c.type == "Approved") && !oldObject.?status.?conditions.orValue([]).exists(c,
      c.type == "Approved")
    name: adds-an-approval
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
  validations:
  - expression: variables.isAllowed || variables.isRenewal
    message: 'Only csr-approver approves kubelet requests in this cluster. Run `csr-approver explain` with the request''s
      name to see why it waits, ask a cluster administrator, or add this approver to the chart''s guard.allowedUsers. If csr-approver
      is gone, remove this guard with: kubectl delete validatingadmissionpolicybinding,validatingadmissionpolicy csr-approver'
    reason: Forbidden
  variables:
  - expression: request.userInfo.username in ["system:serviceaccount:csr-approver:csr-approver"] || request.userInfo.?groups.orValue([]).exists(g,
      g in ["system:masters","kubeadm:cluster-admins","system:cluster-admins"])
    name: isAllowed
  - expression: oldObject.spec.signerName == "kubernetes.io/kube-apiserver-client-kubelet" && oldObject.spec.?username.orValue("").startsWith("system:node:")
      && "system:nodes" in oldObject.spec.?groups.orValue([])
    name: isRenewal
