{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "patroni-hush.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "patroni-hush.selectorLabels" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    # No selector can name the API server.
    - ports: [{port: {{ .Values.webhook.port }}}]
    - ports: [{port: 9547}]
      {{- with .Values.networkPolicy.metricsFrom }}
      from: {{ toJson . }}
      {{- end }}
  egress:
    - ports:
        {{- range .Values.networkPolicy.apiServerPorts }}
        - port: {{ . }}
        {{- end }}
{{- range .Values.namespaces }}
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
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: 9548}]
      from: [{podSelector: {matchLabels: {patroni-hush/agent: "true"}}}]
    - ports: [{port: 9547}]
      {{- with $.Values.networkPolicy.metricsFrom }}
      from: {{ toJson . }}
      {{- end }}
  egress:
    - ports: [{port: 9548}]
      to: [{podSelector: {matchLabels: {patroni-hush/agent: "true"}}}]
{{- end }}
{{- end }}
