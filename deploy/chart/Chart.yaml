apiVersion: v2
name: csr-approver
description: Approves kubelet certificate requests on evidence from Machines, EC2 and vSphere
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
