# For `promtool test rules`. Each case has a member that must alert beside members that must not.
rule_files:
  - ../../../charts/patroni-hush/monitoring/alerts.yaml
evaluation_interval: 1m

tests:
  - name: a member that stays unhushed alerts, even while its reason changes
    interval: 1m
    input_series:
      - {series: 'patroni_hush_hushed{namespace="db", pod="stuck"}', values: 0x40}
      - series: 'patroni_hush_not_hushed{namespace="db", pod="stuck", reason="peer_timeout"}'
        values: 1x15 stale
      - series: 'patroni_hush_not_hushed{namespace="db", pod="stuck", reason="peer_unreachable"}'
        values: _x16 1x24
      - {series: 'patroni_hush_hushed{namespace="db", pod="recovers"}', values: 0x20 1x20}
      - {series: 'patroni_hush_hushed{namespace="db", pod="observes"}', values: 0x40}
      - {series: 'patroni_hush_not_hushed{namespace="db", pod="observes", reason="observe"}', values: 1x40}
    alert_rule_test:
      - {eval_time: 29m, alertname: PatroniHushNotHushed}
      - eval_time: 31m
        alertname: PatroniHushNotHushed
        exp_alerts:
          - exp_labels: {severity: warning, namespace: db, pod: stuck}
            exp_annotations:
              summary: Patroni keeps writing its pod.
              description: >-
                db/stuck is not hushed, so operators may meet conflicts on it.
                Run "patroni-hush doctor -n db" for the cause.
              runbook_url: docs/runbook.md#patronihushnothushed

  - name: a bypassed agent raises its own alert and no other
    interval: 1m
    input_series:
      - {series: 'patroni_hush_hushed{namespace="db", pod="pg-0"}', values: 0x40}
      - {series: 'patroni_hush_not_hushed{namespace="db", pod="pg-0", reason="bypassed"}', values: 1x40}
      - {series: 'patroni_hush_not_hushed{namespace="db", pod="pg-1", reason="peer_refused"}', values: 1x40}
    alert_rule_test:
      - {eval_time: 35m, alertname: PatroniHushNotHushed}
      - eval_time: 11m
        alertname: PatroniHushBypassed
        exp_alerts:
          - exp_labels: {severity: warning, namespace: db, pod: pg-0}
            exp_annotations:
              summary: Patroni goes round its agent.
              description: >-
                Patroni in db/pg-0 talks to the API server directly.
                Its whole cluster churns until somebody acts.
              runbook_url: docs/runbook.md#patronihushbypassed

  - name: an agent is down when it cannot be scraped or has no worker
    interval: 1m
    input_series:
      - {series: 'up{namespace="db", pod="gone", container="patroni-hush"}', values: 0x10}
      - {series: 'up{namespace="db", pod="relaying", container="patroni-hush"}', values: 1x10}
      - {series: 'patroni_hush_worker_up{namespace="db", pod="relaying", container="patroni-hush"}', values: 0x10}
      - {series: 'up{namespace="db", pod="well", container="patroni-hush"}', values: 1x10}
      - {series: 'patroni_hush_worker_up{namespace="db", pod="well", container="patroni-hush"}', values: 1 0 1x8}
      - {series: 'up{namespace="db", pod="well", container="exporter"}', values: 0x10}
    alert_rule_test:
      - eval_time: 6m
        alertname: PatroniHushAgentDown
        exp_alerts:
          - exp_labels: {severity: warning, namespace: db, pod: gone}
            exp_annotations:
              summary: An agent is down.
              description: The agent in db/gone cannot be scraped or has no worker.
              runbook_url: docs/runbook.md#patronihushagentdown
          - exp_labels: {severity: warning, namespace: db, pod: relaying}
            exp_annotations:
              summary: An agent is down.
              description: The agent in db/relaying cannot be scraped or has no worker.
              runbook_url: docs/runbook.md#patronihushagentdown

  - name: a crash loop alerts and one restart does not
    interval: 1m
    input_series:
      - {series: 'patroni_hush_worker_restarts_total{namespace="db", pod="loops"}', values: 0+1x30}
      - {series: 'patroni_hush_worker_restarts_total{namespace="db", pod="once"}', values: 0x10 1x20}
    alert_rule_test:
      - eval_time: 20m
        alertname: PatroniHushWorkerRestarting
        exp_alerts:
          - exp_labels: {severity: warning, namespace: db, pod: loops}
            exp_annotations:
              summary: An agent's worker keeps restarting.
              description: The worker in db/loops restarted 15 times in 15 minutes.
              runbook_url: docs/runbook.md#patronihushworkerrestarting

  - name: publishing that keeps failing alerts and a short outage does not
    interval: 1m
    input_series:
      - {series: 'patroni_hush_publish_errors_total{namespace="db", pod="denied", cause="forbidden"}', values: 0+1x30}
      - {series: 'patroni_hush_publish_errors_total{namespace="db", pod="blip", cause="network"}', values: 0 4 9x28}
    alert_rule_test:
      - eval_time: 17m
        alertname: PatroniHushPublishFailing
        exp_alerts:
          - exp_labels: {severity: warning, namespace: db, pod: denied, cause: forbidden}
            exp_annotations:
              summary: An agent cannot publish its member's status.
              description: Writes of db/denied-hush fail (forbidden).
              runbook_url: docs/runbook.md#patronihushpublishfailing

  - name: positions that are no longer read alert
    interval: 1m
    input_series:
      - {series: 'patroni_hush_position_age_seconds{namespace="db", pod="blind"}', values: 0+60x15}
      - {series: 'patroni_hush_position_age_seconds{namespace="db", pod="well"}', values: 9x15}
    alert_rule_test:
      - eval_time: 10m
        alertname: PatroniHushPositionsStale
        exp_alerts:
          - exp_labels: {severity: warning, namespace: db, pod: blind}
            exp_annotations:
              summary: An agent cannot read its member's WAL position.
              description: The position of db/blind was last read 10m 0s ago, so its published lag is out of date.
              runbook_url: docs/runbook.md#patronihushpositionsstale

  - name: lasting lag alerts and a burst does not
    interval: 1m
    input_series:
      - {series: 'patroni_hush_replication_lag_bytes{namespace="db", pod="behind"}', values: 2147483648x15}
      - {series: 'patroni_hush_replication_lag_bytes{namespace="db", pod="burst"}', values: 2147483648x5 0x10}
    alert_rule_test:
      - eval_time: 11m
        alertname: PatroniHushLagHigh
        exp_alerts:
          - exp_labels: {severity: warning, namespace: db, pod: behind}
            exp_annotations:
              summary: A replica is far behind.
              description: db/behind is 2GiB behind.
              runbook_url: docs/runbook.md#patronihushlaghigh
