# A plain Prometheus rule file. The chart wraps it in a PrometheusRule.
#
# The rules expect the target labels namespace, pod and container, which a PodMonitor sets.
# Where an expression ends in "> N", the chart's `threshold` value replaces N.
groups:
  - name: patroni-hush
    # Short enough for PatroniHushPrimaryNotReady to fire within a minute.
    interval: 15s
    rules:
      # 1 for each agent, with its Patroni cluster as a label. An agent that is down cannot name its cluster,
      # so the last name is kept. One that has never named it has no such label.
      - record: patroni_hush:member
        expr: >-
          topk by (namespace, pod) (1, group by (namespace, pod, cluster) (patroni_hush_member_info{cluster!=""}))
          or on (namespace, pod) (patroni_hush:member and on (namespace, pod) up{container="patroni-hush"})
          or on (namespace, pod) group by (namespace, pod) (up{container="patroni-hush"} or patroni_hush_build_info)

      # 1 for each agent that does no work, or that runs only between its crashes.
      - record: patroni_hush:member_down
        expr: >-
          patroni_hush:member and on (namespace, pod) (
            up{container="patroni-hush"} == 0
            or changes(up{container="patroni-hush"}[15m]) > 4
            or patroni_hush_worker_up == 0
            or patroni_hush_not_hushed{reason=~"no_worker|no_api"}
          )

      # 1 for each primary. An agent that is down cannot name its role, so a primary stays one until another
      # takes over. Where only replicas report, a member whose agent is down is taken for their primary.
      - record: patroni_hush:primary
        expr: >-
          group by (namespace, pod, cluster) (patroni_hush_member_info{role=~"primary|standby_leader", cluster!=""})
          or on (namespace, pod) (
            patroni_hush:primary and on (namespace, pod) up{container="patroni-hush"}
            unless on (namespace, pod) patroni_hush_member_info{role!="unknown"}
            unless on (namespace, cluster) (
              patroni_hush_member_info{role=~"primary|standby_leader"} unless on (namespace, pod) patroni_hush:primary
            )
          )
          or on (namespace, cluster) (
            patroni_hush:member and on (namespace, pod) up{container="patroni-hush"} == 0
            and on (namespace, cluster) patroni_hush_member_info{role="replica"}
          )

      # 1 while the webhook keeps pods Ready whatever our containers do. The chart leaves this rule out if
      # webhook.keepPodsReady is false.
      - record: patroni_hush:keeps_pods_ready
        expr: group(up{container="webhook", pod=~".*patroni-hush.*"} == 1)

      - alert: PatroniHushPrimaryNotReady
        # `changes` sees a container that runs for a while between its crashes. An agent that a peer still
        # reaches is only hidden from Prometheus. Whether the pod is Ready is known from kube-state-metrics, and
        # otherwise follows from the webhook.
        expr: >-
          patroni_hush:primary and on (namespace, pod) (
            patroni_hush_spare_up == 0
            or changes(patroni_hush_spare_up[2m]) > 2
            or changes(up{container="patroni-hush"}[2m]) > 2
            or (
              up{container="patroni-hush"} == 0
              unless on (namespace, pod) label_replace(patroni_hush_peer_link_up == 1, "pod", "$1", "peer", "(.*)")
            )
          )
          unless on (namespace, pod) kube_pod_status_ready{condition="true"} == 1
          unless on (namespace, pod) (
            patroni_hush:primary and on () patroni_hush:keeps_pods_ready
            unless on (namespace, pod) kube_pod_status_ready{condition="true"}
          )
        for: 30s
        labels:
          severity: critical
        annotations:
          summary: A primary's pod is not Ready while one of our containers is down.
          description: >-
            In {{ $labels.namespace }}{{ with $labels.cluster }}/{{ . }}{{ end }},
            the agent or the spare is down in the primary's pod
            {{ $labels.pod }}, and the webhook does not keep the pod Ready. A Service with a selector then cuts off
            new clients. No mode helps. Set publishNotReadyAddresses on that Service, or switch over.
            "patroni-hush doctor -n {{ $labels.namespace }}" prints the commands.
          runbook_url: docs/runbook.md#patronihushprimarynotready

      - alert: PatroniHushNotHushed
        # It is silent while another alert names the cause. The reason is left out of the labels, or each
        # change of reason would restart the clock.
        expr: >-
          count by (namespace, cluster) (
            patroni_hush:member and on (namespace, pod) patroni_hush_hushed == 0
            unless on (namespace, pod) patroni_hush_not_hushed{reason=~"observe|relay|off|other_store"}
          )
          unless on (namespace, cluster) (
            patroni_hush:member_down
            or patroni_hush:member and on (namespace, pod) patroni_hush_not_hushed{reason=~"bypassed|untrusted|peer_no_agent"}
          )
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: Patroni keeps writing its pods.
          description: >-
            In {{ $labels.namespace }}{{ with $labels.cluster }}/{{ . }}{{ end }},
            members are not hushed, so operators may meet conflicts on their pods.
            Run "patroni-hush doctor -n {{ $labels.namespace }}" for the cause.
          runbook_url: docs/runbook.md#patronihushnothushed

      - alert: PatroniHushBypassed
        expr: >-
          count by (namespace, cluster) (
            patroni_hush:member and on (namespace, pod) patroni_hush_not_hushed{reason="bypassed"} == 1
          )
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Patroni bypasses its agent.
          description: >-
            In {{ $labels.namespace }}{{ with $labels.cluster }}/{{ . }}{{ end }},
            Patroni talks to the API server directly on {{ $value }}
            of the members, so the whole cluster churns.
            Run "patroni-hush rollout -n {{ $labels.namespace }}{{ with $labels.cluster }} {{ . }}{{ end }}".
          runbook_url: docs/runbook.md#patronihushbypassed

      - alert: PatroniHushUntrusted
        expr: >-
          count by (namespace, cluster) (
            patroni_hush:member and on (namespace, pod) patroni_hush_not_hushed{reason="untrusted"} == 1
          )
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Patroni does not trust its agent.
          description: >-
            In {{ $labels.namespace }}{{ with $labels.cluster }}/{{ . }}{{ end }},
            Patroni rejects the agent's certificate on {{ $value }}
            of the members. The agent only relays, so the whole cluster churns. Look for kubernetes.cacert in
            Patroni's configuration.
          runbook_url: docs/runbook.md#patronihushuntrusted

      - alert: PatroniHushMemberWithoutAgent
        # An agent that never got to announce itself looks to its peers like none at all.
        expr: >-
          count by (namespace, cluster) (
            patroni_hush:member and on (namespace, pod) patroni_hush_not_hushed{reason="peer_no_agent"} == 1
          )
          unless on (namespace, cluster) patroni_hush:member_down
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: A member has no agent.
          description: >-
            In {{ $labels.namespace }}{{ with $labels.cluster }}/{{ . }}{{ end }},
            a member has no agent, so the whole cluster churns.
            "patroni-hush status -n {{ $labels.namespace }} --problems" names it.
          runbook_url: docs/runbook.md#patronihushmemberwithoutagent

      - alert: PatroniHushSwitchedOff
        # A reminder. If only some members are switched off, the others raise PatroniHushNotHushed.
        expr: >-
          count by (namespace, cluster) (patroni_hush:member)
          unless on (namespace, cluster) (
            patroni_hush:member unless on (namespace, pod) patroni_hush_not_hushed{reason=~"observe|relay|off"}
          )
        for: 1d
        labels:
          severity: info
        annotations:
          summary: A cluster was left in the mode observe, relay or off.
          description: >-
            In {{ $labels.namespace }}{{ with $labels.cluster }}/{{ . }}{{ end }},
            no agent is in the mode hush.
            "patroni-hush status -n {{ $labels.namespace }}" shows where the mode is set.
          runbook_url: docs/runbook.md#patronihushswitchedoff

      - alert: PatroniHushAgentDown
        expr: >-
          count by (namespace, cluster) (
            patroni_hush:member_down unless on (namespace, pod) ALERTS{alertname="PatroniHushPrimaryNotReady"}
          )
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: An agent is down.
          description: >-
            In {{ $labels.namespace }}{{ with $labels.cluster }}/{{ . }}{{ end }},
            these agents cannot be scraped, keep crashing, have no worker,
            or cannot read their pod:
            {{- range printf "patroni_hush:member_down{namespace=%q, cluster=%q}" $labels.namespace $labels.cluster
            | query | sortByLabel "pod" }} {{ .Labels.pod }}{{ end }}.
          runbook_url: docs/runbook.md#patronihushagentdown

      - alert: PatroniHushSpareDown
        expr: >-
          count by (namespace, cluster) (
            patroni_hush:member and on (namespace, pod) (patroni_hush_spare_up == 0 or changes(patroni_hush_spare_up[15m]) > 4)
            unless on (namespace, pod) patroni_hush_not_hushed{reason="off"}
            unless on (namespace, pod) ALERTS{alertname="PatroniHushPrimaryNotReady"}
          )
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: A spare is gone, or keeps crashing.
          description: >-
            In {{ $labels.namespace }}{{ with $labels.cluster }}/{{ . }}{{ end }},
            nothing would stand in for the agent on {{ $value }}
            of the members. "patroni-hush status -n {{ $labels.namespace }} --problems" names them.
          runbook_url: docs/runbook.md#patronihushsparedown

      - alert: PatroniHushLockRequestsDropped
        expr: >-
          sum by (namespace, cluster) (
            increase(patroni_hush_lock_requests_dropped_total[10m])
            * on (namespace, pod) group_left (cluster) patroni_hush:member
          ) > 0
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: Requests for the leader lock fail.
          description: >-
            In {{ $labels.namespace }}{{ with $labels.cluster }}/{{ . }}{{ end }},
            the API server did not answer a request for the leader
            lock. A primary demotes if that lasts for retry_timeout. The agent's log has the cause, in:
            {{- range printf "patroni_hush:member{namespace=%q, cluster=%q} and on (namespace, pod)
            increase(patroni_hush_lock_requests_dropped_total[10m]) > 0" $labels.namespace $labels.cluster
            | query | sortByLabel "pod" }} {{ .Labels.pod }}{{ end }}.
          runbook_url: docs/runbook.md#patronihushlockrequestsdropped

      - alert: PatroniHushWorkerRestarting
        expr: >-
          max by (namespace, cluster) (
            increase(patroni_hush_worker_restarts_total[15m])
            * on (namespace, pod) group_left (cluster) patroni_hush:member
          ) > 3
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: An agent's worker keeps restarting.
          description: >-
            In {{ $labels.namespace }}{{ with $labels.cluster }}/{{ . }}{{ end }},
            a worker restarted {{ $value | printf "%.0f" }} times
            in 15 minutes. There were restarts in:
            {{- range printf "patroni_hush:member{namespace=%q, cluster=%q} and on (namespace, pod)
            increase(patroni_hush_worker_restarts_total[15m]) > 0" $labels.namespace $labels.cluster
            | query | sortByLabel "pod" }} {{ .Labels.pod }}{{ end }}.
          runbook_url: docs/runbook.md#patronihushworkerrestarting

      - alert: PatroniHushPublishFailing
        # `for` is longer than the range, so that one failure alone never fires.
        expr: >-
          sum by (namespace, cluster, cause) (
            increase(patroni_hush_publish_errors_total{cause!="withdrawn"}[10m])
            * on (namespace, pod) group_left (cluster) patroni_hush:member
          ) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Agents cannot publish their members' status.
          description: >-
            In {{ $labels.namespace }}{{ with $labels.cluster }}/{{ . }}{{ end }},
            writes of the agents' Leases or ConfigMaps fail
            ({{ $labels.cause }}).
          runbook_url: docs/runbook.md#patronihushpublishfailing

      - alert: PatroniHushPositionsStale
        expr: >-
          max by (namespace, cluster) (
            patroni_hush_position_age_seconds * on (namespace, pod) group_left (cluster) patroni_hush:member
            unless on (namespace, pod) patroni_hush_not_hushed{reason=~"off|other_store|no_api"}
          ) > 120
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: An agent cannot read its member's WAL position.
          description: >-
            In {{ $labels.namespace }}{{ with $labels.cluster }}/{{ . }}{{ end }},
            a position was last read {{ $value | humanizeDuration }} ago,
            so the published lag is out of date. The oldest is that of
            {{- range printf "topk(1, patroni_hush_position_age_seconds and on (namespace, pod)
            patroni_hush:member{namespace=%q, cluster=%q})" $labels.namespace $labels.cluster
            | query }} {{ .Labels.pod }}{{ end }}.
          runbook_url: docs/runbook.md#patronihushpositionsstale

      - alert: PatroniHushLagHigh
        # For each replica, so that one that is delayed on purpose can be silenced alone.
        expr: >-
          max by (namespace, cluster, pod) (
            patroni_hush_replication_lag_bytes * on (namespace, pod) group_left (cluster) patroni_hush:member
          ) > 1073741824
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: A replica is far behind.
          description: >-
            {{ $labels.namespace }}/{{ $labels.pod }} is {{ $value | humanize1024 }}B behind.
          runbook_url: docs/runbook.md#patronihushlaghigh

      - alert: PatroniHushWebhookDown
        # A Deployment with no pod has no target, hence the look back. An installation with no webhook is silent.
        expr: >-
          group by (namespace) (last_over_time(up{container="webhook", pod=~".*patroni-hush.*"}[7d]))
          unless on () up{container="webhook", pod=~".*patroni-hush.*"} == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The webhook is down.
          description: >-
            No pod of the webhook in {{ $labels.namespace }} is up, so new database pods start without an agent,
            and a pod is not Ready while one of our containers is down.
          runbook_url: docs/runbook.md#patronihushwebhookdown
