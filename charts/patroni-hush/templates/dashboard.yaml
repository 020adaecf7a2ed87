{{- if .Values.dashboard.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "patroni-hush.fullname" . }}-dashboard
  namespace: {{ .Values.dashboard.namespace | default .Release.Namespace | quote }}
  labels:
    {{- include "patroni-hush.labels" . | fromYaml | merge (deepCopy .Values.dashboard.labels) | toYaml | nindent 4 }}
data:
  patroni-hush.json: |
    {{- .Files.Get "monitoring/dashboard.json" | trim | nindent 4 }}
{{- end }}
