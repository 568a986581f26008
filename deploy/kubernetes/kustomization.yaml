# Change the namespace and the image here, or in an overlay. The settings are in the ConfigMap csr-approver.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: csr-approver
images:
  - name: localhost/csr-approver
    newName: localhost/csr-approver
resources:
  - csr-approver.yaml
# components:
#   - guard
