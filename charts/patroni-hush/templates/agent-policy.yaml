{{- if .Values.namespaces }}
{{- $name := printf "%s-agent" (include "patroni-hush.fullname" .) }}
{{- $listed := dict "operator" "In" "values" .Values.namespaces }}
{{ include "patroni-hush.leasePolicy" (dict "root" . "name" $name "namespaces" $listed) }}
{{- end }}
