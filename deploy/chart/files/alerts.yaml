# Each expression folds the replicas into one series, so that two never fire an alert twice.
groups:
  - name: csr-approver
    rules:
      - alert: CSRApproverNodeStuck
        # No `for`: the gauge itself counts across replaced CSRs, restarts and changes of reason.
        expr: max by (node, kind, reason) (csr_approver_node_stuck_seconds{reason!="Localhost"}) > 600
        labels: {severity: warning}
        annotations:
          summary: "Node {{ $labels.node }} cannot get its {{ $labels.kind }} certificate: {{ $labels.reason }}"
          description: "For the cause and the remedy, run: csr-approver explain node/{{ $labels.node }}"
          runbook_url: docs/monitoring.md#csrapprovernodestuck
      - alert: CSRApproverLocalhost
        expr: max by (node, reason) (csr_approver_node_stuck_seconds{reason="Localhost"})
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "A host asks for a certificate as {{ $labels.node }}: {{ $labels.reason }}"
          description: "To see which hosts it could be, run: csr-approver audit --verdict deny"
          runbook_url: docs/monitoring.md#csrapproverlocalhost
      - alert: CSRApproverNotSigned
        expr: max(csr_approver_unissued_csrs) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Approved kubelet requests are not being signed
          description: "Check kube-controller-manager. To list the requests, run: csr-approver doctor"
          runbook_url: docs/monitoring.md#csrapprovernotsigned
      - alert: CSRApproverSourceDown
        # An idle cloud is tried only every 5 minutes, and one failed try is no outage.
        expr: min by (source) (csr_approver_source_up) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The source {{ $labels.source }} cannot be read"
          description: "Requests that depend on it wait. For the cause, run: csr-approver doctor"
          runbook_url: docs/monitoring.md#csrapproversourcedown
      - alert: CSRApproverNodesAtRisk
        expr: max(csr_approver_nodes_at_risk) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: Some nodes would fail their next serving renewal
          description: "To list them, run: csr-approver forecast --verdict wait --verdict deny"
          runbook_url: docs/monitoring.md#csrapprovernodesatrisk
      - alert: CSRApproverBypassed
        expr: max by (reason) (increase(csr_approver_foreign_approvals_total[30m])) > 0
        labels: {severity: critical}
        annotations:
          summary: "Someone else approved a request that we would deny: {{ $labels.reason }}"
          description: "To list such requests, run within the hour: csr-approver audit --all"
          runbook_url: docs/monitoring.md#csrapproverbypassed
      - alert: CSRApproverFlood
        expr: max(sum without (kind, reason) (csr_approver_pending_csrs)) > 500
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 500 kubelet requests are waiting
          description: "To see who sends them, run: csr-approver audit -o wide"
          runbook_url: docs/monitoring.md#csrapproverflood
      - alert: CSRApproverNoLeader
        expr: max(csr_approver_leader) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of csr-approver holds the Lease
          description: "Nothing is being approved. For the cause, run: csr-approver doctor"
          runbook_url: docs/monitoring.md#csrapprovernoleader
      - alert: CSRApproverAbsent
        expr: absent(csr_approver_build_info)
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: csr-approver is not running, or not being scraped
          description: No other alert of csr-approver can fire meanwhile.
          runbook_url: docs/monitoring.md#csrapproverabsent
