{{- with include "patroni-hush.listed" . | fromJsonArray }}
{{- $name := printf "%s-agent" (include "patroni-hush.fullname" $) }}
{{ include "patroni-hush.leasePolicy" (dict "root" $ "name" $name "namespaces" (dict "operator" "In" "values" .)) }}
{{- end }}
