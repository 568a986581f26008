# Made from the chart by `make generate`. Edit the chart instead.
groups:
- name: csr-approver
  rules:
  - alert: CSRApproverNodeStuck
    expr: max without (instance, pod, pod_template_hash, kubernetes_pod_name, kubernetes_node) (csr_approver_node_stuck_seconds{reason!="Localhost"}) > 600
    labels:
      severity: warning
    annotations:
      summary: '{{ with $labels.workload_cluster }}{{ . }}: {{ end }}Node {{ $labels.node }} cannot get its {{ $labels.kind }} certificate: {{ $labels.reason }}'
      description: 'For the cause and the remedy, run: csr-approver explain node/{{ $labels.node }}{{ with $labels.workload_cluster }} --cluster {{ . }}{{ end }}'
      runbook_url: docs/monitoring.md#csrapprovernodestuck
  - alert: CSRApproverLocalhost
    expr: max without (instance, pod, pod_template_hash, kubernetes_pod_name, kubernetes_node, kind) (csr_approver_node_stuck_seconds{reason="Localhost"})
    for: 1m
    labels:
      severity: warning
    annotations:
      summary: '{{ with $labels.workload_cluster }}{{ . }}: {{ end }}A host asks for a certificate as {{ $labels.node }}: {{ $labels.reason }}'
      description: 'To see which hosts it could be, run: csr-approver audit --verdict deny{{ with $labels.workload_cluster }} --cluster {{ . }}{{ end }}'
      runbook_url: docs/monitoring.md#csrapproverlocalhost
  - alert: CSRApproverNotSigned
    expr: max without (instance, pod, pod_template_hash, kubernetes_pod_name, kubernetes_node, node) (csr_approver_unissued_csrs) > 0
    for: 5m
    labels:
      severity: critical
    annotations:
      summary: '{{ with $labels.workload_cluster }}{{ . }}: {{ end }}Approved kubelet requests are not being signed'
      description: 'Check kube-controller-manager. To list the requests, run: csr-approver doctor{{ with $labels.workload_cluster }} --cluster {{ . }}{{ end }}'
      runbook_url: docs/monitoring.md#csrapprovernotsigned
  - alert: CSRApproverSourceDown
    expr: min without (instance, pod, pod_template_hash, kubernetes_pod_name, kubernetes_node, node) (csr_approver_source_up) == 0
    for: 15m
    labels:
      severity: warning
    annotations:
      summary: '{{ with $labels.workload_cluster }}{{ . }}: {{ end }}The source {{ $labels.source }} cannot be read'
      description: 'Requests that depend on it wait. For the cause, run: csr-approver doctor{{ with $labels.workload_cluster }} --cluster {{ . }}{{ end }}'
      runbook_url: docs/monitoring.md#csrapproversourcedown
  - alert: CSRApproverNodesAtRisk
    expr: max without (instance, pod, pod_template_hash, kubernetes_pod_name, kubernetes_node, node) (csr_approver_nodes_at_risk) > 0
    for: 1h
    labels:
      severity: info
    annotations:
      summary: '{{ with $labels.workload_cluster }}{{ . }}: {{ end }}Some nodes would fail their next serving renewal'
      description: 'To list them, run: csr-approver forecast --verdict wait --verdict deny{{ with $labels.workload_cluster }} --cluster {{ . }}{{ end }}'
      runbook_url: docs/monitoring.md#csrapprovernodesatrisk
  - alert: CSRApproverCertificateNotRenewed
    expr: "max without (instance, pod, pod_template_hash, kubernetes_pod_name, kubernetes_node, node) (\n  csr_approver_kubelet_certificates{status=~\"Expiring|Expired|NoCertificate\"} > 0\n  or (\n   \
      \ max_over_time(csr_approver_kubelet_certificates{status=\"Expiring\"}[10m]) > 0\n    and ignoring (status) csr_approver_kubelet_certificates{status=\"NoCertificate\"} > 0\n  )\n)"
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: 'Some kubelets have no serving certificate, or should have renewed it: {{ $labels.status }}'
      description: 'To list them, run: csr-approver certificates'
      runbook_url: docs/monitoring.md#csrapprovercertificatenotrenewed
  - alert: CSRApproverCertificateWrong
    expr: max without (instance, pod, pod_template_hash, kubernetes_pod_name, kubernetes_node, node) (csr_approver_kubelet_certificates{status=~"SelfSigned|Untrusted|WrongNode|ForeignAddress|MissingAddress"})
      > 0
    for: 15m
    labels:
      severity: warning
    annotations:
      summary: 'Some kubelets serve a wrong certificate: {{ $labels.status }}'
      description: 'To list them, run: csr-approver certificates'
      runbook_url: docs/monitoring.md#csrapprovercertificatewrong
  - alert: CSRApproverCAExpiring
    expr: min without (instance, pod, pod_template_hash, kubernetes_pod_name, kubernetes_node, node) (csr_approver_ca_expiry_timestamp_seconds) - time() < 90 * 86400
    labels:
      severity: warning
    annotations:
      summary: '{{ with $labels.workload_cluster }}{{ . }}: {{ end }}The cluster''s CA expires within 90 days'
      description: 'No kubelet''s certificate outlasts it. For the date, run: csr-approver doctor{{ with $labels.workload_cluster }} --cluster {{ . }}{{ end }}'
      runbook_url: docs/monitoring.md#csrapprovercaexpiring
  - alert: CSRApproverGroupNearlyFull
    expr: max without (instance, pod, pod_template_hash, kubernetes_pod_name, kubernetes_node, node) (csr_approver_group_used_ratio) >= 0.9
    for: 15m
    labels:
      severity: warning
    annotations:
      summary: '{{ with $labels.workload_cluster }}{{ . }}: {{ end }}The node group {{ $labels.group }} is at 90% of its maxNodes'
      description: 'Once it is full, new nodes wait. For its size, run: csr-approver doctor{{ with $labels.workload_cluster }} --cluster {{ . }}{{ end }}'
      runbook_url: docs/monitoring.md#csrapprovergroupnearlyfull
  - alert: CSRApproverBypassed
    expr: max without (instance, pod, pod_template_hash, kubernetes_pod_name, kubernetes_node, node) (increase(csr_approver_foreign_approvals_total[30m])) > 0
    labels:
      severity: critical
    annotations:
      summary: '{{ with $labels.workload_cluster }}{{ . }}: {{ end }}Someone else approved a request that we would deny: {{ $labels.reason }}'
      description: 'To list such requests, run within the hour: csr-approver audit --all{{ with $labels.workload_cluster }} --cluster {{ . }}{{ end }}'
      runbook_url: docs/monitoring.md#csrapproverbypassed
  - alert: CSRApproverUnverifiedApproval
    expr: max without (instance, pod, pod_template_hash, kubernetes_pod_name, kubernetes_node, node) (increase(csr_approver_unverified_approvals_total{reason=~"NodeExists|HostTaken|AddressConflict|CredentialMismatch"}[30m]))
      > 0
    labels:
      severity: warning
    annotations:
      summary: '{{ with $labels.workload_cluster }}{{ . }}: {{ end }}Someone else gave a node what belongs to another: {{ $labels.reason }}'
      description: 'The log has a `settled` line for it. To list such requests, run within the hour: csr-approver audit --all{{ with $labels.workload_cluster }} --cluster {{ . }}{{ end }}'
      runbook_url: docs/monitoring.md#csrapproverunverifiedapproval
  - alert: CSRApproverDeletedNodeRenewed
    expr: max without (instance, pod, pod_template_hash, kubernetes_pod_name, kubernetes_node, node) (increase(csr_approver_deleted_node_renewals_total[30m])) > 0
    labels:
      severity: critical
    annotations:
      summary: '{{ with $labels.workload_cluster }}{{ . }}: {{ end }}A node whose Node was deleted has renewed its certificate'
      description: 'The log and `audit --all` name it. To take its identity back, run: csr-approver revoke NODE{{ with $labels.workload_cluster }} --cluster {{ . }}{{ end }}'
      runbook_url: docs/monitoring.md#csrapproverdeletednoderenewed
  - alert: CSRApproverRevocationLifted
    expr: max without (instance, pod, pod_template_hash, kubernetes_pod_name, kubernetes_node, node) (increase(csr_approver_lifted_revocations_total[30m])) > 0
    labels:
      severity: warning
    annotations:
      summary: '{{ with $labels.workload_cluster }}{{ . }}: {{ end }}A revoked node is trusted again'
      description: 'The log line `revocation lifted` names it. If nobody meant that, as after restoring etcd, run: csr-approver revoke NODE{{ with $labels.workload_cluster }} --cluster {{ . }}{{ end }}'
      runbook_url: docs/monitoring.md#csrapproverrevocationlifted
  - alert: CSRApproverClusterUnreachable
    expr: max without (instance, pod, pod_template_hash, kubernetes_pod_name, kubernetes_node, node) (csr_approver_cluster_up) == 0
    for: 15m
    labels:
      severity: warning
    annotations:
      summary: The workload cluster {{ $labels.workload_cluster }} cannot be reached
      description: 'None of its requests is judged. For the cause, run: csr-approver doctor{{ with $labels.workload_cluster }} --cluster {{ . }}{{ end }}'
      runbook_url: docs/monitoring.md#csrapproverclusterunreachable
  - alert: CSRApproverClusterUnguarded
    expr: max without (instance, pod, pod_template_hash, kubernetes_pod_name, kubernetes_node, node) (csr_approver_cluster_guard_expected) == 1 unless max without (instance, pod, pod_template_hash, kubernetes_pod_name,
      kubernetes_node, node) (csr_approver_cluster_guarded) == 1 unless max without (instance, pod, pod_template_hash, kubernetes_pod_name, kubernetes_node, node) (csr_approver_cluster_up) == 0
    for: 15m
    labels:
      severity: warning
    annotations:
      summary: The workload cluster {{ $labels.workload_cluster }} should have a guard, and shows none
      description: 'Anyone with a bootstrap token can join it, unless it has a guard that its kubeconfig may not see. For the cause, see the Events of its Cluster, or run: csr-approver doctor'
      runbook_url: docs/monitoring.md#csrapproverclusterunguarded
  - alert: CSRApproverFlood
    expr: max without (instance, pod, pod_template_hash, kubernetes_pod_name, kubernetes_node, node) (sum without (kind, reason) (csr_approver_pending_csrs)) > 500
    for: 10m
    labels:
      severity: warning
    annotations:
      summary: '{{ with $labels.workload_cluster }}{{ . }}: {{ end }}Over 500 kubelet requests are waiting'
      description: 'To see who sends them, run: csr-approver audit -o wide{{ with $labels.workload_cluster }} --cluster {{ . }}{{ end }}'
      runbook_url: docs/monitoring.md#csrapproverflood
  - alert: CSRApproverNoLeader
    expr: max without (instance, pod, pod_template_hash, kubernetes_pod_name, kubernetes_node, node) (csr_approver_leader) == 0
    for: 5m
    labels:
      severity: critical
    annotations:
      summary: No replica of csr-approver holds the Lease
      description: 'Nothing is being approved. For the cause, run: csr-approver doctor'
      runbook_url: docs/monitoring.md#csrapprovernoleader
  - alert: CSRApproverAbsent
    expr: absent(csr_approver_build_info)
    for: 15m
    labels:
      severity: critical
    annotations:
      summary: csr-approver is not running, or not being scraped
      description: 'No other alert of csr-approver can fire meanwhile. To approve what is pending, run: csr-approver run --once'
      runbook_url: docs/monitoring.md#csrapproverabsent
