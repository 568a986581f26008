# Made from the chart by `make generate`. Edit the chart instead.
apiVersion: v1
kind: Namespace
metadata:
  name: csr-approver
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/instance: csr-approver
    app.kubernetes.io/name: csr-approver
  name: csr-approver
rules:
- apiGroups:
  - ''
  resources:
  - nodes
  verbs:
  - list
  - watch
- apiGroups:
  - ''
  resourceNames:
  - kubernetes
  resources:
  - services
  verbs:
  - list
  - watch
- apiGroups:
  - admissionregistration.k8s.io
  resourceNames:
  - csr-approver-revoked-nodes
  resources:
  - validatingadmissionpolicies
  verbs:
  - list
  - watch
- apiGroups:
  - k8s.ovn.org
  resources:
  - egressips
  verbs:
  - list
  - watch
- apiGroups:
  - network.openshift.io
  resources:
  - hostsubnets
  verbs:
  - list
  - watch
- apiGroups:
  - certificates.k8s.io
  resources:
  - certificatesigningrequests
  verbs:
  - list
  - watch
- apiGroups:
  - ''
  resources:
  - nodes
  verbs:
  - get
- apiGroups:
  - certificates.k8s.io
  resources:
  - certificatesigningrequests/approval
  verbs:
  - update
- apiGroups:
  - certificates.k8s.io
  resourceNames:
  - kubernetes.io/kubelet-serving
  resources:
  - signers
  verbs:
  - approve
- apiGroups:
  - certificates.k8s.io
  resourceNames:
  - kubernetes.io/kube-apiserver-client-kubelet
  resources:
  - signers
  verbs:
  - approve
- apiGroups:
  - ''
  resources:
  - events
  verbs:
  - create
- apiGroups:
  - machine.openshift.io
  resources:
  - machines
  verbs:
  - list
  - watch
- apiGroups:
  - ''
  resourceNames:
  - csr-approver-hosts
  resources:
  - configmaps
  verbs:
  - list
  - watch
- apiGroups:
  - ''
  resourceNames:
  - csr-controller-ca
  resources:
  - configmaps
  verbs:
  - list
  - watch
- apiGroups:
  - ''
  resourceNames:
  - kubernetes
  resources:
  - endpoints
  verbs:
  - list
  - watch
- apiGroups:
  - discovery.k8s.io
  resourceNames:
  - kubernetes
  resources:
  - endpointslices
  verbs:
  - list
  - watch
- apiGroups:
  - ''
  resourceNames:
  - cluster-info
  resources:
  - configmaps
  verbs:
  - list
  - watch
- apiGroups:
  - ''
  resourceNames:
  - kubeadm-config
  resources:
  - configmaps
  verbs:
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: csr-approver-auditor
  labels:
    app.kubernetes.io/instance: csr-approver
    app.kubernetes.io/name: csr-approver
rules:
- apiGroups:
  - certificates.k8s.io
  resources:
  - certificatesigningrequests
  verbs:
  - get
  - list
- apiGroups:
  - ''
  resources:
  - nodes
  verbs:
  - get
  - list
- apiGroups:
  - ''
  resources:
  - events
  verbs:
  - list
- apiGroups:
  - ''
  resources:
  - services
  resourceNames:
  - kubernetes
  verbs:
  - get
  - list
- apiGroups:
  - ''
  resources:
  - configmaps
  resourceNames:
  - csr-controller-ca
  - kube-root-ca.crt
  - csr-approver
  - csr-approver-hosts
  verbs:
  - get
  - list
- apiGroups:
  - machine.openshift.io
  - cluster.x-k8s.io
  - cluster.k8s.io
  resources:
  - machines
  verbs:
  - get
  - list
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - get
  - list
- apiGroups:
  - k8s.ovn.org
  resources:
  - egressips
  verbs:
  - get
  - list
- apiGroups:
  - network.openshift.io
  resources:
  - hostsubnets
  verbs:
  - get
  - list
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - clusterroles
  - clusterrolebindings
  verbs:
  - list
- apiGroups:
  - admissionregistration.k8s.io
  resources:
  - validatingadmissionpolicies
  - validatingadmissionpolicybindings
  - mutatingadmissionpolicies
  verbs:
  - list
- apiGroups:
  - apps
  resources:
  - deployments
  resourceNames:
  - csr-approver
  verbs:
  - get
- apiGroups:
  - ''
  resourceNames:
  - kubernetes
  resources:
  - endpoints
  verbs:
  - get
  - list
- apiGroups:
  - discovery.k8s.io
  resourceNames:
  - kubernetes
  resources:
  - endpointslices
  verbs:
  - get
  - list
- apiGroups:
  - ''
  resourceNames:
  - cluster-info
  resources:
  - configmaps
  verbs:
  - get
  - list
- apiGroups:
  - ''
  resourceNames:
  - kubeadm-config
  resources:
  - configmaps
  verbs:
  - get
  - list
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  annotations:
    csr-approver/fleet: 'false'
    csr-approver/settings: csr-approver
  labels:
    app.kubernetes.io/instance: csr-approver
    app.kubernetes.io/name: csr-approver
  name: csr-approver
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: csr-approver
subjects:
- kind: ServiceAccount
  name: csr-approver
  namespace: csr-approver
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: csr-approver
  namespace: csr-approver
  labels:
    app.kubernetes.io/instance: csr-approver
    app.kubernetes.io/name: csr-approver
data:
  config.yaml: 'hostsConfigMap: kube-system/csr-approver-hosts

    '
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: csr-approver
  namespace: csr-approver
  labels:
    app.kubernetes.io/instance: csr-approver
    app.kubernetes.io/name: csr-approver
spec:
  replicas: 2
  revisionHistoryLimit: 10
  selector:
    matchLabels:
      app.kubernetes.io/name: csr-approver
      app.kubernetes.io/instance: csr-approver
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: csr-approver
        app.kubernetes.io/name: csr-approver
    spec:
      serviceAccountName: csr-approver
      enableServiceLinks: false
      tolerations:
      - effect: NoSchedule
        key: node-role.kubernetes.io/control-plane
        operator: Exists
      - effect: NoSchedule
        key: node-role.kubernetes.io/master
        operator: Exists
      - effect: NoSchedule
        key: node.cloudprovider.kubernetes.io/uninitialized
        operator: Exists
      - effect: NoSchedule
        key: node.cluster.x-k8s.io/uninitialized
        operator: Exists
      priorityClassName: system-cluster-critical
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 100
            podAffinityTerm:
              topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  app.kubernetes.io/name: csr-approver
                  app.kubernetes.io/instance: csr-approver
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
      - name: csr-approver
        image: localhost/csr-approver:0.6.0
        imagePullPolicy: IfNotPresent
        args:
        - run
        - --config=/etc/csr-approver/config.yaml
        - --leader-elect=true
        - --leader-elect-resource-name=csr-approver
        - --log-level=info
        - --health-probe-bind-address=:8081
        - --metrics-bind-address=:8080
        env:
        - name: CSR_APPROVER_DAEMON_ARGS
          value: '["run", "--config=/etc/csr-approver/config.yaml", "--leader-elect=true",
            "--leader-elect-resource-name=csr-approver", "--log-level=info", "--health-probe-bind-address=:8081",
            "--metrics-bind-address=:8080"]'
        ports:
        - name: metrics
          containerPort: 8080
        - name: health
          containerPort: 8081
        startupProbe:
          httpGet:
            path: /healthz
            port: health
          periodSeconds: 2
          failureThreshold: 60
        livenessProbe:
          httpGet:
            path: /healthz
            port: health
          timeoutSeconds: 5
        readinessProbe:
          httpGet:
            path: /readyz
            port: health
          periodSeconds: 5
          timeoutSeconds: 5
        resources:
          limits:
            memory: 512Mi
          requests:
            cpu: 50m
            memory: 150Mi
        terminationMessagePolicy: FallbackToLogsOnError
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        volumeMounts:
        - name: settings
          mountPath: /etc/csr-approver
          readOnly: true
        - name: tmp
          mountPath: /tmp
      volumes:
      - name: settings
        configMap:
          name: csr-approver
      - name: tmp
        emptyDir:
          medium: Memory
          sizeLimit: 16Mi
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: csr-approver
  namespace: csr-approver
  labels:
    app.kubernetes.io/instance: csr-approver
    app.kubernetes.io/name: csr-approver
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: csr-approver
      app.kubernetes.io/instance: csr-approver
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/instance: csr-approver
    app.kubernetes.io/name: csr-approver
  name: csr-approver
  namespace: csr-approver
rules:
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - create
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - csr-approver
  resources:
  - leases
  verbs:
  - get
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: csr-approver
    app.kubernetes.io/name: csr-approver
  name: csr-approver
  namespace: csr-approver
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: csr-approver
subjects:
- kind: ServiceAccount
  name: csr-approver
  namespace: csr-approver
---
apiVersion: v1
kind: Service
metadata:
  name: csr-approver
  namespace: csr-approver
  labels:
    app.kubernetes.io/instance: csr-approver
    app.kubernetes.io/name: csr-approver
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: csr-approver
    app.kubernetes.io/instance: csr-approver
  ports:
  - name: metrics
    port: 8080
    targetPort: metrics
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: csr-approver
  namespace: csr-approver
  labels:
    app.kubernetes.io/instance: csr-approver
    app.kubernetes.io/name: csr-approver
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: csr-approver.head-start
  labels:
    app.kubernetes.io/instance: csr-approver
    app.kubernetes.io/name: csr-approver
spec:
  failurePolicy: Ignore
  matchConditions:
  - expression: oldObject.spec.signerName == "kubernetes.io/kube-apiserver-client-kubelet"
      && !(oldObject.spec.?username.orValue("").startsWith("system:node:") && "system:nodes"
      in oldObject.spec.?groups.orValue([]))
    name: is-a-join
  - expression: request.userInfo.username in ["system:serviceaccount:kube-system:certificate-controller",
      "system:kube-controller-manager"]
    name: is-by-the-controller-manager
  - expression: object.?status.?conditions.orValue([]).exists(c, c.type == "Approved")
      && !oldObject.?status.?conditions.orValue([]).exists(c, c.type == "Approved")
    name: adds-an-approval
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
    - apiGroups:
      - certificates.k8s.io
      apiVersions:
      - '*'
      operations:
      - UPDATE
      resources:
      - certificatesigningrequests/approval
      scope: '*'
  validations:
  - expression: '!("csr-approver/held" in oldObject.metadata.?annotations.orValue({}))'
    message: csr-approver holds this join. Run `csr-approver explain` with the request's
      name to see why.
    reason: Forbidden
  - expression: size(oldObject.metadata.name) <= 1024
    message: csr-approver cannot check a join with so long a name.
    reason: Forbidden
  - expression: oldObject.metadata.?annotations.orValue({})[?"csr-approver/cleared"].orValue("")
      == oldObject.metadata.uid || object.?status.?conditions.orValue([]).all(c, c.type
      != "Approved" || timestamp(c.lastUpdateTime) - timestamp(oldObject.metadata.creationTimestamp)
      >= duration("20s"))
    message: csr-approver has the first 20 seconds to answer a join. This is no fault.
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: csr-approver
  labels:
    app.kubernetes.io/instance: csr-approver
    app.kubernetes.io/name: csr-approver
spec:
  policyName: csr-approver.turned-off
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: csr-approver.head-start
  labels:
    app.kubernetes.io/instance: csr-approver
    app.kubernetes.io/name: csr-approver
spec:
  policyName: csr-approver.head-start
  validationActions:
  - Deny
