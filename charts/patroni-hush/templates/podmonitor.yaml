{{- if .Values.podMonitor.enabled }}
{{- range $part := list "agent" "webhook" }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "patroni-hush.fullname" $ }}-{{ $part }}
  namespace: {{ quote $.Release.Namespace }}
  labels:
    {{- include "patroni-hush.labels" $ | fromYaml | merge (deepCopy $.Values.podMonitor.labels) | toYaml | nindent 4 }}
spec:
  {{- if eq $part "agent" }}
  namespaceSelector: {{ $.Values.onlyNamespaces | empty | ternary (dict "any" true) (dict "matchNames" $.Values.onlyNamespaces) | toJson }}
  selector:
    matchLabels: {patroni-hush/agent: "true"}
  {{- else }}
  selector:
    matchLabels:
      {{- include "patroni-hush.selectorLabels" $ | nindent 6 }}
  {{- end }}
  podMetricsEndpoints:
    - port: {{ eq $part "agent" | ternary "hush-metrics" "metrics" }}
      interval: {{ $.Values.podMonitor.interval | quote }}
{{- end }}
{{- end }}
