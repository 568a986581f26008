# Lets only csr-approver and administrators approve kubelet requests. See docs/joining.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - guard.yaml
patches:
  - path: account.yaml
    target: {kind: ValidatingAdmissionPolicy, name: csr-approver}
  - patch: '[{"op": "replace", "path": "/spec/policyName", "value": "csr-approver"}]'
    target: {kind: ValidatingAdmissionPolicyBinding, name: csr-approver}
configurations:
  - variables.yaml
# kustomize calls `vars` deprecated. But `replacements` run before an overlay changes the namespace, and these after.
vars:
  - name: CSR_APPROVER_NAMESPACE
    objref: {apiVersion: v1, kind: ServiceAccount, name: csr-approver}
    fieldref: {fieldPath: metadata.namespace}
  - name: CSR_APPROVER_ACCOUNT
    objref: {apiVersion: v1, kind: ServiceAccount, name: csr-approver}
