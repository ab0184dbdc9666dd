# Example Prometheus alerts for Troupe. Name this file under rule_files, and tune
# the thresholds to your load. They expect each cluster to be one scrape job, whose name starts with troupe.
groups:
  - name: troupe-availability
    rules:
      - alert: TroupeNodeDown
        expr: up{job=~"troupe.*"} == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped."
      - alert: TroupeGroupHasNoLeader
        expr: max by (job, cluster, group) (troupe_group_is_leader) == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "No node leads {{ $labels.group }}, so it takes no writes."
          action: Bring back a majority of its members.
      - alert: TroupeReplicaHalted
        expr: troupe_group_halted == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The replica of {{ $labels.group }} on {{ $labels.instance }} is halted."
          action: "Run troupe group inspect {{ $labels.group }} for the cause."
      - alert: TroupeReplicaRestarting
        expr: increase(troupe_group_halts_total[15m]) > 3
        labels: {severity: warning}
        annotations:
          summary: "The replica of {{ $labels.group }} on {{ $labels.instance }} keeps failing."
      - alert: TroupePeerDisconnected
        expr: troupe_peer_connected == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot reach {{ $labels.peer }}."
      - alert: TroupeFrequentElections
        expr: max by (job, cluster, group) (increase(troupe_group_leader_changes_total[15m])) > 5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.group }} keeps changing its leader."
          action: Compare the election timeout with the slowest fsyncs and round trips.
      - alert: TroupeCertificateExpiring
        expr: troupe_certificate_expiry_timestamp_seconds - time() < 14 * 86400
        labels: {severity: warning}
        annotations:
          summary: "The certificate of {{ $labels.instance }} expires in {{ $value | humanizeDuration }}."
          action: Issue a new one with troupe certs. The node takes it up without a restart.

  - name: troupe-calls
    rules:
      # The other codes are a caller's mistake or a processor's decision.
      - alert: TroupeCallsFailing
        expr: |
          sum without (code) (rate(troupe_call_failures_total{code=~"overloaded|unavailable|unknown"}[5m]))
            / rate(troupe_call_duration_seconds_count[5m]) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the {{ $labels.kind }}s to {{ $labels.group }} through {{ $labels.instance }} fail."
      - alert: TroupeCallsSlow
        expr: histogram_quantile(0.99, rate(troupe_call_duration_seconds_bucket[5m])) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "1% of the {{ $labels.kind }}s to {{ $labels.group }} through {{ $labels.instance }} take over {{ $value | humanizeDuration }}."
      - alert: TroupeQueueFilling
        expr: troupe_call_queue_depth > 8192 # Writes are refused at 16,384.
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} {{ $labels.kind }}s to {{ $labels.group }} are waiting on {{ $labels.instance }}."

  - name: troupe-storage
    rules:
      - alert: TroupeDiskSlow
        expr: histogram_quantile(0.99, rate(troupe_wal_fsync_duration_seconds_bucket[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "1% of the fsyncs on {{ $labels.instance }} take over {{ $value | humanizeDuration }}."
      - alert: TroupeReplicaBehind
        expr: troupe_group_apply_lag_entries > 1000
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The replica of {{ $labels.group }} on {{ $labels.instance }} is {{ $value }} entries behind."
      - alert: TroupeSnapshotsFailing
        expr: increase(troupe_snapshot_failures_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} could not save a snapshot of {{ $labels.group }}, so its log grows."
          action: Check the free space on its disk.

  - name: troupe-projections
    rules:
      - alert: TroupeProjectionBehind
        expr: max by (job, cluster, projection, group) (troupe_projection_lag_events) > 10000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.projection }} is {{ $value }} events behind on {{ $labels.group }}."
      - alert: TroupeProjectionFailing
        expr: max by (job, cluster, projection, group) (troupe_projection_failing) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.projection }} keeps failing on {{ $labels.group }}."
          action: The log of the shard's leader has the error.
