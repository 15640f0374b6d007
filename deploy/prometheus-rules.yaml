# Watches the monitor from outside. Wrong writes page through Writewatch's own receivers; these rules page when it cannot.
# They expect the scrape job "writewatch". Gauges from the store are the same on every node, hence max() and min().
groups:
  - name: writewatch
    rules:
      - alert: WritewatchDown
        expr: absent(up{job="writewatch"} == 1)
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: No Writewatch node answers. Nothing is judged, and each replication slot is holding back WAL.

      # The dead-man check. Route it to a service that pages when it stops arriving: that also covers Prometheus.
      - alert: WritewatchHeartbeat
        expr: max(writewatch_scrape_ok{part="store"}) == 1
        labels: { severity: none }
        annotations:
          summary: Fires for as long as Writewatch, its store and this alerting pipeline work.

      - alert: WritewatchStoreUnreachable
        expr: max(writewatch_scrape_ok{part="store"}) == 0
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: No node can read the store, so spans are refused and no alert can be sent.

      - alert: WritewatchCaptureStalled
        expr: max by (source) (writewatch_capture_up) == 0 or min by (source) (writewatch_capture_lag_seconds) > 120
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Capture of {{ $labels.source }} is broken or behind. Run writewatch doctor.

      - alert: WritewatchRetainedWal
        expr: max by (source) (writewatch_retained_wal_bytes) > 2 * 1024 ^ 3
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: The slot on {{ $labels.source }} holds {{ $value | humanize1024 }}B of WAL, which can fill its disk.

      - alert: WritewatchAlertsUndelivered
        expr: max by (receiver) (writewatch_outbox_age_seconds) > 600
        labels: { severity: critical }
        annotations:
          summary: Alerts for {{ $labels.receiver }} have been waiting for more than 10 minutes.

      - alert: WritewatchJudgingBehind
        expr: max(writewatch_judging_delay_seconds) > 120 or max(writewatch_gathering_delay_seconds) > 120
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Runs wait more than 2 minutes for the judge. Add nodes, or look at the store's load.

      - alert: WritewatchRunsUnjudged
        expr: max(writewatch_unjudged_ratio) > 0.2
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: More than a fifth of recent runs are inconclusive or unchecked.

      - alert: WritewatchRulesBroken
        expr: max(writewatch_broken_rules) > 0 or max(writewatch_rules_reload_error) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A rule throws, or an edit was refused. See the console's Rules page.

      - alert: WritewatchCanaryOverdue
        expr: min by (kind) (writewatch_canary_age_seconds) > 36 * 3600
        labels: { severity: warning }
        annotations:
          summary: The {{ $labels.kind }} canary has not finished for 36 hours.
