apiVersion: v2
name: csr-approver
description: Approves kubelet certificate requests on evidence from Machines, clouds and host lists
type: application
version: 0.6.0
appVersion: 0.6.0
kubeVersion: ">=1.25.0-0"
