{{- if .Values.networkPolicy.enabled }}
{{- $policy := .Values.networkPolicy }}
{{- $directions := $policy.directions }}
{{- $isolated := include "patroni-hush.isolated" . | fromJson }}
{{- if $policy.webhook }}
{{- if not $directions }}{{ include "patroni-hush.needDirections" "the webhook's pods (networkPolicy.webhook)" }}{{ end }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "patroni-hush.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "patroni-hush.selectorLabels" . | nindent 6 }}
  policyTypes: {{ toJson $directions }}
  {{- if has "Ingress" $directions }}
  ingress:
    # No selector can name the API server.
    - ports: [{port: {{ .Values.webhook.port }}}]
    - ports: [{port: 9547}]
      {{- with $policy.metricsFrom }}
      from: {{ toJson . }}
      {{- end }}
  {{- end }}
  {{- if has "Egress" $directions }}
  egress:
    - ports:
        {{- range $policy.apiServerPorts }}
        - port: {{ . }}
        {{- end }}
  {{- end }}
{{- end }}
{{- if and $policy.webhook (.Values.rollout).enabled (has "Egress" $directions) }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "patroni-hush.fullname" . }}-rollout
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "patroni-hush.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: patroni-hush-rollout, app.kubernetes.io/instance: {{ quote .Release.Name }}}
  policyTypes: [Egress]
  egress:
    - ports:
        {{- range $policy.apiServerPorts }}
        - port: {{ . }}
        {{- end }}
{{- end }}
{{- range include "patroni-hush.existing" (list . (keys $isolated | sortAlpha)) | fromJsonArray }}
{{- $directions := get $isolated . }}
---
# The agent reaches the API server by the rule that Patroni already has. Ports are numbers, because
# not every network plugin finds the named ports of a native sidecar.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "patroni-hush.fullname" $ }}-agent
  namespace: {{ quote . }}
  labels:
    {{- include "patroni-hush.labels" $ | nindent 4 }}
spec:
  podSelector:
    matchLabels: {patroni-hush/agent: "true"}
  policyTypes: {{ toJson $directions }}
  {{- if has "Ingress" $directions }}
  ingress:
    - ports: [{port: 9548}]
      from: [{podSelector: {matchLabels: {patroni-hush/agent: "true"}}}]
    - ports: [{port: 9547}]
      {{- with $policy.metricsFrom }}
      from: {{ toJson . }}
      {{- end }}
  {{- end }}
  {{- if has "Egress" $directions }}
  egress:
    - ports: [{port: 9548}]
      to: [{podSelector: {matchLabels: {patroni-hush/agent: "true"}}}]
  {{- end }}
{{- end }}
{{- end }}
