# Lets only csr-approver and administrators approve kubelet requests. See docs/joining.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - guard.yaml
