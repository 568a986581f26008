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
  stsIAMRoleARN: arn:aws:iam::123456789012:role/csr-approver  # Leave it out if the cluster does not use STS.
# Also: oc label namespace csr-approver openshift.io/cluster-monitoring=true
serviceMonitor: {enabled: true, openshiftPlatform: true}
prometheusRule: {enabled: true}
