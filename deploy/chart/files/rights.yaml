# Made from approver/kube/rights.py by `make generate`.
- rule:
    apiGroups: ['']
    resources: [nodes]
    verbs: [list, watch]
  when: [judges]
- rule:
    apiGroups: ['']
    namespace: default
    resourceNames: [kubernetes]
    resources: [services]
    verbs: [list, watch]
  when: [judges]
- rule:
    apiGroups: [admissionregistration.k8s.io]
    resourceNames: [csr-approver-revoked-nodes]
    resources: [validatingadmissionpolicies]
    verbs: [list, watch]
  when: [judges]
- rule:
    apiGroups: [k8s.ovn.org]
    resources: [egressips]
    verbs: [list, watch]
  when: [judges]
- rule:
    apiGroups: [network.openshift.io]
    resources: [hostsubnets]
    verbs: [list, watch]
  when: [judges]
- rule:
    apiGroups: ['']
    namespace: default
    resourceNames: [kubernetes]
    resources: [endpoints]
    verbs: [list, watch]
  when: [addresses]
- rule:
    apiGroups: [discovery.k8s.io]
    namespace: default
    resourceNames: [kubernetes]
    resources: [endpointslices]
    verbs: [list, watch]
  when: [addresses]
- rule:
    apiGroups: ['']
    namespace: kube-public
    resourceNames: [cluster-info]
    resources: [configmaps]
    verbs: [list, watch]
  when: [addresses]
- rule:
    apiGroups: ['']
    namespace: kube-system
    resourceNames: [kubeadm-config]
    resources: [configmaps]
    verbs: [list, watch]
  when: [addresses]
- rule:
    apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests]
    verbs: [list, watch]
  when: [judges]
- rule:
    apiGroups: ['']
    resources: [nodes]
    verbs: [get]
  when: [clients, judges]
- rule:
    apiGroups: [coordination.k8s.io]
    namespace: kube-node-lease
    resources: [leases]
    verbs: [get]
  when: [clients, judges, recovers]
- rule:
    apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests/approval]
    verbs: [update]
  when: [judges, writes]
- rule:
    apiGroups: [certificates.k8s.io]
    resourceNames: [kubernetes.io/kubelet-serving]
    resources: [signers]
    verbs: [approve]
  when: [judges, writes]
- rule:
    apiGroups: [certificates.k8s.io]
    resourceNames: [kubernetes.io/kube-apiserver-client-kubelet]
    resources: [signers]
    verbs: [approve]
  when: [clients, judges, writes]
- rule:
    apiGroups: ['']
    namespace: default
    resources: [events]
    verbs: [create]
  when: [judges, writes]
- rule:
    apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  when: [metrics_auth]
- rule:
    apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  when: [metrics_auth]
