{{- if .Values.webhook.readLimitRanges }}
{{- $name := printf "%s-limits" (include "patroni-hush.fullname" .) }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "patroni-hush.labels" . | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [limitranges], verbs: [list, watch]}
---
{{ include "patroni-hush.bindToWebhook" (list . $name) }}
{{- end }}
