# OpenShift on AWS, beside its own approver. On other platforms, leave out both `aws` sections.
config:
  machines:
    - api: machine.openshift.io
      namespace: openshift-machine-api
  aws:
    - region: us-east-2
      clusterName: prod-x7k2p  # oc get infrastructure cluster -o jsonpath='{.status.infrastructureName}'
aws:
  credentialsSecret: csr-approver-aws
  credentialsRequest: true
serviceMonitor: {enabled: true}
prometheusRule: {enabled: true}
