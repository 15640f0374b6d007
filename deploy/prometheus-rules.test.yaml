# promtool test rules deploy/prometheus-rules.test.yaml
rule_files: [prometheus-rules.yaml]
tests:
  - name: a healthy monitor sends only its heartbeat, also with one node down
    interval: 1m
    input_series:
      - { series: 'up{job="writewatch", instance="a"}', values: 1+0x60 }
      - { series: 'up{job="writewatch", instance="b"}', values: 0+0x60 }
      - { series: 'writewatch_scrape_ok{part="store"}', values: 1+0x60 }
      - { series: 'writewatch_capture_up{source="shop"}', values: 1+0x60 }
      - { series: 'writewatch_capture_lag_seconds{source="shop"}', values: 1+0x55 300 300 1+0x5 }
      - { series: 'writewatch_retained_wal_bytes{source="shop"}', values: 1000000+0x60 }
      - { series: 'writewatch_outbox_age_seconds{receiver="pager"}', values: 30+0x60 }
      - { series: writewatch_judging_delay_seconds, values: 1+0x60 }
      - { series: writewatch_unjudged_ratio, values: 0.01+0x60 }
      - { series: writewatch_broken_rules, values: 0+0x60 }
      - { series: 'writewatch_canary_age_seconds{kind="replay"}', values: 86400+0x60 }
    promql_expr_test:
      - expr: count by (alertname) (max_over_time(ALERTS{alertstate="firing"}[1h]))
        eval_time: 60m
        exp_samples: [{ labels: '{alertname="WritewatchHeartbeat"}', value: 1 }]

  - name: when the monitor vanishes, the heartbeat stops and it pages
    interval: 1m
    input_series:
      - { series: 'up{job="writewatch"}', values: 1+0x5 stale }
      - { series: 'writewatch_scrape_ok{part="store"}', values: 1+0x5 stale }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples: [{ labels: '{alertname="WritewatchDown"}', value: 1 }]

  - name: each fault raises its own alert
    interval: 1m
    input_series:
      - { series: 'up{job="writewatch"}', values: 1+0x40 }
      - { series: 'writewatch_scrape_ok{part="store"}', values: 0+0x40 }
      - { series: 'writewatch_capture_up{source="shop"}', values: 0+0x40 }
      - { series: 'writewatch_capture_lag_seconds{source="billing"}', values: 0+60x40 }
      - { series: 'writewatch_retained_wal_bytes{source="shop"}', values: 3221225472+0x40 }
      - { series: 'writewatch_outbox_age_seconds{receiver="pager"}', values: 0+60x40 }
      - { series: writewatch_judging_delay_seconds, values: 300+0x40 }
      - { series: writewatch_unjudged_ratio, values: 0.5+0x40 }
      - { series: writewatch_rules_reload_error, values: 1+0x40 }
      - { series: 'writewatch_canary_age_seconds{kind="replay"}', values: 172800+0x40 }
    alert_rule_test:
      - alertname: WritewatchRetainedWal
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: critical, source: shop }
            exp_annotations: { summary: "The slot on shop holds 3GiB of WAL, which can fill its disk." }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - { labels: '{alertname="WritewatchStoreUnreachable"}', value: 1 }
          - { labels: '{alertname="WritewatchCaptureStalled"}', value: 2 }
          - { labels: '{alertname="WritewatchRetainedWal"}', value: 1 }
          - { labels: '{alertname="WritewatchAlertsUndelivered"}', value: 1 }
          - { labels: '{alertname="WritewatchJudgingBehind"}', value: 1 }
          - { labels: '{alertname="WritewatchRunsUnjudged"}', value: 1 }
          - { labels: '{alertname="WritewatchRulesBroken"}', value: 1 }
          - { labels: '{alertname="WritewatchCanaryOverdue"}', value: 1 }
