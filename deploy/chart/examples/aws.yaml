# EC2 with no Machines, and credentials by IAM roles for service accounts.
config:
  machines: []
  aws:
    - region: us-east-2
      clusterName: prod
serviceAccount:
  annotations:
    eks.amazonaws.com/role-arn: arn:aws:iam::123456789012:role/csr-approver
