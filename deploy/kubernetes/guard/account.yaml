# Made from the chart by `make generate`. Edit the chart instead.
- op: replace
  path: /spec/variables/0/expression
  value: request.userInfo.username in ["system:serviceaccount:$(CSR_APPROVER_NAMESPACE):$(CSR_APPROVER_ACCOUNT)"]
    || request.userInfo.?groups.orValue([]).exists(g, g in ["system:masters","kubeadm:cluster-admins","system:cluster-admins"])
