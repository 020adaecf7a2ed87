{{- if .Values.webhook.readLimitRanges }}
{{- $name := include "patroni-hush.fullname" . }}
{{- $rules := `- {apiGroups: [""], resources: [limitranges], verbs: [list, watch]}` }}
{{ include "patroni-hush.grant" (dict "root" . "name" (print $name "-limits") "account" $name "rules" $rules) }}
{{- end }}
