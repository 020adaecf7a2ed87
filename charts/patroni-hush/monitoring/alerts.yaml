# A plain Prometheus rule file. The chart wraps it in a PrometheusRule.
#
# The rules expect the target labels namespace, pod and container, which a PodMonitor sets.
# Where an expression ends in "> N", the chart's `threshold` value replaces N.
groups:
  - name: patroni-hush
    rules:
      - alert: PatroniHushNotHushed
        # The reason is left out of the labels, or each change of reason would restart the clock.
        expr: >-
          max by (namespace, pod) (patroni_hush_hushed) == 0
          unless on (namespace, pod) patroni_hush_not_hushed{reason=~"observe|bypassed"}
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: Patroni keeps writing its pod.
          description: >-
            {{ $labels.namespace }}/{{ $labels.pod }} is not hushed, so operators may meet conflicts on it.
            Run "patroni-hush doctor -n {{ $labels.namespace }}" for the cause.
          runbook_url: docs/runbook.md#patronihushnothushed

      - alert: PatroniHushBypassed
        expr: max by (namespace, pod) (patroni_hush_not_hushed{reason="bypassed"}) == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Patroni goes round its agent.
          description: >-
            Patroni in {{ $labels.namespace }}/{{ $labels.pod }} talks to the API server directly.
            Its whole cluster churns until somebody acts.
          runbook_url: docs/runbook.md#patronihushbypassed

      - alert: PatroniHushAgentDown
        expr: max by (namespace, pod) (up{container="patroni-hush"} == 0 or patroni_hush_worker_up == 0)
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: An agent is down.
          description: >-
            The agent in {{ $labels.namespace }}/{{ $labels.pod }} cannot be scraped or has no worker.
          runbook_url: docs/runbook.md#patronihushagentdown

      - alert: PatroniHushWorkerRestarting
        expr: sum by (namespace, pod) (increase(patroni_hush_worker_restarts_total[15m])) > 3
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: An agent's worker keeps restarting.
          description: >-
            The worker in {{ $labels.namespace }}/{{ $labels.pod }} restarted
            {{ $value | printf "%.0f" }} times in 15 minutes.
          runbook_url: docs/runbook.md#patronihushworkerrestarting

      - alert: PatroniHushPublishFailing
        # `for` is longer than the range, so that one failure alone never fires.
        expr: sum by (namespace, pod, cause) (increase(patroni_hush_publish_errors_total[10m])) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: An agent cannot publish its member's status.
          description: >-
            Writes of {{ $labels.namespace }}/{{ $labels.pod }}-hush fail ({{ $labels.cause }}).
          runbook_url: docs/runbook.md#patronihushpublishfailing

      - alert: PatroniHushPositionsStale
        expr: max by (namespace, pod) (patroni_hush_position_age_seconds) > 120
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: An agent cannot read its member's WAL position.
          description: >-
            The position of {{ $labels.namespace }}/{{ $labels.pod }} was last read
            {{ $value | humanizeDuration }} ago, so its published lag is out of date.
          runbook_url: docs/runbook.md#patronihushpositionsstale

      - alert: PatroniHushLagHigh
        expr: max by (namespace, pod) (patroni_hush_replication_lag_bytes) > 1073741824
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: A replica is far behind.
          description: >-
            {{ $labels.namespace }}/{{ $labels.pod }} is {{ $value | humanize1024 }}B behind.
          runbook_url: docs/runbook.md#patronihushlaghigh
