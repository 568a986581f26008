# Made from approver/kube/guard.py by `make generate`.
failurePolicy: Ignore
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
- name: is-a-join
  expression: oldObject.spec.signerName == "kubernetes.io/kube-apiserver-client-kubelet" && !(oldObject.spec.?username.orValue("").startsWith("system:node:")
    && "system:nodes" in oldObject.spec.?groups.orValue([]))
- name: is-by-the-controller-manager
  expression: request.userInfo.username in ["system:serviceaccount:kube-system:certificate-controller", "system:kube-controller-manager"]
- name: adds-an-approval
  expression: object.?status.?conditions.orValue([]).exists(c, c.type == "Approved") && !oldObject.?status.?conditions.orValue([]).exists(c,
    c.type == "Approved")
validations:
- expression: '!("csr-approver/held" in oldObject.metadata.?annotations.orValue({}))'
  reason: Forbidden
  message: csr-approver holds this join. Run `csr-approver explain` with the request's name to see why.
- expression: size(oldObject.metadata.name) <= 1024
  reason: Forbidden
  message: csr-approver cannot check a join with so long a name.
- expression: oldObject.metadata.?annotations.orValue({})[?"csr-approver/cleared"].orValue("") == oldObject.metadata.uid ||
    object.?status.?conditions.orValue([]).all(c, c.type != "Approved" || timestamp(c.lastUpdateTime) - timestamp(oldObject.metadata.creationTimestamp)
    >= duration("20s"))
  reason: Forbidden
  message: csr-approver has the first 20 seconds to answer a join. This is no fault.
