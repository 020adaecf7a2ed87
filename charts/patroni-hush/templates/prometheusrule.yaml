{{- if .Values.alerts.enabled }}
{{- $group := first (.Files.Get "monitoring/alerts.yaml" | fromYaml).groups }}
{{- $rules := list }}
{{- range $rule := $group.rules }}
  {{- $changes := get $.Values.alerts.rules ($rule.alert | default "") | default dict }}
  {{- if and (eq ($rule.record | default "") "patroni_hush:keeps_pods_ready") (not (dig "keepPodsReady" true $.Values.webhook)) }}
  {{- else if $rule.record }}
    {{- $rules = append $rules $rule }}
  {{- else if dig "enabled" true $changes }}
    {{- $_ := set $rule "for" ($changes.for | default $rule.for) }}
    {{- $_ = set $rule.labels "severity" ($changes.severity | default $rule.labels.severity) }}
    {{- $_ = set $rule.annotations "runbook_url" (replace "docs/runbook.md" $.Values.alerts.runbookUrl $rule.annotations.runbook_url) }}
    {{- if hasKey $changes "threshold" }}
      {{- $_ = set $rule "expr" (regexReplaceAll "> [0-9]+$" $rule.expr (printf "> %d" (int64 $changes.threshold))) }}
    {{- end }}
    {{- $rules = append $rules $rule }}
  {{- end }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "patroni-hush.metadata" . | fromYaml | merge (dict "labels" (deepCopy .Values.alerts.labels)) | toYaml | nindent 2 }}
spec:
  groups:
    - name: {{ $group.name }}
      interval: {{ $group.interval | default "15s" }}
      rules:
        {{- toYaml $rules | nindent 8 }}
{{- end }}
